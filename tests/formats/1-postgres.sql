-- A Postgres database in format 1: the first release's tables, with the rows of
-- tests/formats/1/conversations.db. Like that file, it never changes.
CREATE TABLE lariat_migrations (version BIGINT PRIMARY KEY);
CREATE TABLE lariat_logs (
    key BYTEA PRIMARY KEY,
    len BIGINT NOT NULL,
    updated_ms BIGINT NOT NULL
);
CREATE TABLE lariat_entries (
    key BYTEA NOT NULL REFERENCES lariat_logs ON DELETE CASCADE,
    position BIGINT NOT NULL,
    entry BYTEA NOT NULL,
    PRIMARY KEY (key, position)
);
INSERT INTO lariat_migrations VALUES (1);
INSERT INTO lariat_logs VALUES
(convert_to($$chat//count-finished$$, 'UTF8'), 12, 1798211183075),
(convert_to($$chat//count-killed$$, 'UTF8'), 9, 1798211183104),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 10, 1798211183089),
(convert_to($$live/8a22b07233c144bbbc6812f32ad70541/run/3$$, 'UTF8'), 1, 1798211183094),
(convert_to($$waiting//pay-waiting/8a22b07233c144bbbc6812f32ad70541/2$$, 'UTF8'), 1, 1798211183090);
INSERT INTO lariat_entries VALUES
(convert_to($$chat//count-finished$$, 'UTF8'), 0, convert_to($${"format":"lariat-journal","version":1}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 1, convert_to($${"type":"began","runId":"7eab8720-0ec3-4cb8-be0b-7ad1f44f696e","messages":[{"role":"user","content":[{"type":"text","text":"count-finished"}]}]}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 2, convert_to($${"type":"noted","key":"lariat.messageId","value":"u"}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 3, convert_to($${"type":"noted","key":"lariat.metadata","value":{"from":"web"}}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 4, convert_to($${"type":"noted","key":"lariat.dataParts","value":[{"data":{"n":1},"type":"data-page"}]}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 5, convert_to($${"type":"noted","key":"lariat.driver","value":"8a22b07233c144bbbc6812f32ad70541/1"}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 6, convert_to($${"type":"claimed"}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 7, convert_to($${"type":"step-finished","model":"ollama:m","message":{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1","toolName":"count","input":{"chat":"count-finished"}}]},"finishReason":{"unified":"tool-calls","raw":"stop"},"usage":{"inputTokens":{"total":7},"outputTokens":{"total":3}}}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 8, convert_to($${"type":"call-started","callId":"call_1"}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 9, convert_to($${"type":"call-finished","callId":"call_1","output":{"type":"text","value":"[No output.]"}}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 10, convert_to($${"type":"step-finished","model":"ollama:m","message":{"role":"assistant","content":[{"type":"text","text":"Counted."}]},"finishReason":{"unified":"stop","raw":"stop"},"usage":{"inputTokens":{"total":7},"outputTokens":{"total":3}}}$$, 'UTF8')),
(convert_to($$chat//count-finished$$, 'UTF8'), 11, convert_to($${"type":"ended","outcome":"completed"}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 0, convert_to($${"format":"lariat-journal","version":1}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 1, convert_to($${"type":"began","runId":"b8468220-7da7-4a78-88c5-1a74122e8115","messages":[{"role":"user","content":[{"type":"text","text":"pay-waiting"}]}]}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 2, convert_to($${"type":"noted","key":"lariat.messageId","value":"u"}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 3, convert_to($${"type":"noted","key":"lariat.metadata","value":{"from":"web"}}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 4, convert_to($${"type":"noted","key":"lariat.dataParts","value":[{"data":{"n":1},"type":"data-page"}]}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 5, convert_to($${"type":"noted","key":"lariat.driver","value":"8a22b07233c144bbbc6812f32ad70541/2"}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 6, convert_to($${"type":"claimed"}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 7, convert_to($${"type":"step-finished","model":"ollama:m","message":{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1","toolName":"pay","input":{"chat":"pay-waiting"}}]},"finishReason":{"unified":"tool-calls","raw":"stop"},"usage":{"inputTokens":{"total":7},"outputTokens":{"total":3}}}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 8, convert_to($${"type":"asked","pending":{"id":"call_1.approval-1","toolCallId":"call_1","toolName":"pay","input":{"chat":"pay-waiting"},"approval":{"kind":"exec","command":"sh -c 'read -r it; echo \"start $it\" >> runs; sleep 0.25; echo \"end $it\" >> runs' <<< '{\"chat\":\"pay-waiting\"}'"},"round":1}}$$, 'UTF8')),
(convert_to($$chat//pay-waiting$$, 'UTF8'), 9, convert_to($${"type":"ended","outcome":"suspended"}$$, 'UTF8')),
(convert_to($$waiting//pay-waiting/8a22b07233c144bbbc6812f32ad70541/2$$, 'UTF8'), 0, convert_to($${"caller":"","id":"pay-waiting"}$$, 'UTF8')),
(convert_to($$live/8a22b07233c144bbbc6812f32ad70541/run/3$$, 'UTF8'), 0, convert_to($${"caller":"","id":"count-killed"}$$, 'UTF8')),
(convert_to($$chat//count-killed$$, 'UTF8'), 0, convert_to($${"format":"lariat-journal","version":1}$$, 'UTF8')),
(convert_to($$chat//count-killed$$, 'UTF8'), 1, convert_to($${"type":"began","runId":"ba62c6f5-23a0-4496-8696-bd998691ead4","messages":[{"role":"user","content":[{"type":"text","text":"count-killed"}]}]}$$, 'UTF8')),
(convert_to($$chat//count-killed$$, 'UTF8'), 2, convert_to($${"type":"noted","key":"lariat.messageId","value":"u"}$$, 'UTF8')),
(convert_to($$chat//count-killed$$, 'UTF8'), 3, convert_to($${"type":"noted","key":"lariat.metadata","value":{"from":"web"}}$$, 'UTF8')),
(convert_to($$chat//count-killed$$, 'UTF8'), 4, convert_to($${"type":"noted","key":"lariat.dataParts","value":[{"data":{"n":1},"type":"data-page"}]}$$, 'UTF8')),
(convert_to($$chat//count-killed$$, 'UTF8'), 5, convert_to($${"type":"noted","key":"lariat.driver","value":"8a22b07233c144bbbc6812f32ad70541/3"}$$, 'UTF8')),
(convert_to($$chat//count-killed$$, 'UTF8'), 6, convert_to($${"type":"claimed"}$$, 'UTF8')),
(convert_to($$chat//count-killed$$, 'UTF8'), 7, convert_to($${"type":"step-finished","model":"ollama:m","message":{"role":"assistant","content":[{"type":"tool-call","toolCallId":"call_1","toolName":"count","input":{"chat":"count-killed"}}]},"finishReason":{"unified":"tool-calls","raw":"stop"},"usage":{"inputTokens":{"total":7},"outputTokens":{"total":3}}}$$, 'UTF8')),
(convert_to($$chat//count-killed$$, 'UTF8'), 8, convert_to($${"type":"call-started","callId":"call_1"}$$, 'UTF8'));
