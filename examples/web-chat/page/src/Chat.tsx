import { useChat } from "@ai-sdk/react";
import { isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { type SubmitEvent, useEffect, useState } from "react";

import { type Conversation, type Message, load, stop, transport, warningText } from "./api";
import { MessageView } from "./MessageView";

const SUGGESTIONS = ["Search the library for ownership.", "Add a note: Try Arc with threads"];

export function Chat({ id, stored }: { id: string; stored: Conversation }) {
  const [draft, setDraft] = useState("");
  const [problem, setProblem] = useState<Error>();
  const [warnings, setWarnings] = useState<string[]>([]);
  const chat = useChat<Message>({
    id,
    transport,
    messages: stored.messages,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    // Warnings are transient, so they are in no message. Each step may repeat one.
    onData: (part) => {
      if (part.type !== "data-warning") return;
      const text = warningText(part.data);
      setWarnings((shown) => (shown.includes(text) ? shown : [...shown, text]));
    },
  });
  const { messages, status, resumeStream, setMessages } = chat;
  const busy = status === "submitted" || status === "streaming";
  const error = chat.error ?? problem;
  const last = messages.at(-1);
  const asks = last?.parts.some((p) => isToolUIPart(p) && p.state === "approval-requested");
  const canSend = !busy && !asks && draft.trim() !== "";

  useEffect(() => {
    if (stored.status !== "running") return;
    const resume = async () => {
      await resumeStream();
      // If the run ended just before we asked for its stream, there was none to get.
      const ended = await load(id);
      setMessages((shown) => (shown.length < ended.messages.length ? ended.messages : shown));
    };
    resume().catch(setProblem);
  }, [id, stored, resumeStream, setMessages]);

  const send = (text: string) => {
    setProblem(undefined);
    setWarnings([]);
    void chat.sendMessage({ text });
  };
  const regenerate = () => {
    setWarnings([]);
    void chat.regenerate();
  };
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    if (!canSend) return;
    send(draft);
    setDraft("");
  };

  return (
    <div className="app" data-status={status}>
      <header>
        <h1>Lariat web chat</h1>
        <span className="tag">Sample data</span>
        <a href="/">New chat</a>
      </header>
      <div className="scroll">
        <main aria-live="polite" aria-busy={busy}>
          {messages.length === 0 && (
            <div className="welcome">
              <p>This agent can search a small sample library and, if you approve, add a note.</p>
              {SUGGESTIONS.map((text) => (
                <button key={text} onClick={() => send(text)}>
                  {text}
                </button>
              ))}
            </div>
          )}
          {messages.map((message) => (
            <MessageView
              key={message.id}
              message={message}
              answer={message === last && !busy ? chat.addToolApprovalResponse : undefined}
            />
          ))}
          {warnings.map((text) => (
            <p key={text} className="warning">
              Warning: {text}
            </p>
          ))}
          {busy && <p className="quiet working">Working…</p>}
          {error && <p role="alert">{error.message}</p>}
          {last && !busy && !asks && (
            <button className="link" onClick={regenerate}>
              Regenerate
            </button>
          )}
        </main>
      </div>
      <form onSubmit={submit}>
        <input
          aria-label="Message"
          placeholder={asks ? "Approve or deny the call first" : "Write a message"}
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        {busy ? (
          <button key="stop" type="button" onClick={() => stop(id).catch(setProblem)}>
            Stop
          </button>
        ) : (
          <button key="send" className="primary" disabled={!canSend}>
            Send
          </button>
        )}
      </form>
    </div>
  );
}
