import { useRef, useState } from "react";

import { Composer } from "./Composer";
import { Conversations } from "./Conversations";
import { MessageView } from "./MessageView";
import { useConversation } from "./useConversation";

const SUGGESTIONS = ["Search the library for ownership.", "Add a note: Try Arc with threads"];
const DOUBLE_CLICK_MS = 500;

export function Chat({ id }: { id: string }) {
  const chat = useConversation(id);
  const { messages, busy, unsent, outage, problem } = chat;
  const last = messages.at(-1);
  const scroller = useRef<HTMLDivElement>(null);

  // A click can put another button under the pointer: Stop after Send, or the next Approve. So
  // the buttons are disabled for as long as a second click would count as a double click.
  const [clicked, setClicked] = useState(false);
  const once =
    <Args extends unknown[]>(action: (...args: Args) => unknown) =>
    (...args: Args) => {
      setClicked(true);
      setTimeout(() => setClicked(false), DOUBLE_CLICK_MS);
      action(...args);
    };
  const send = (text: string) => {
    once(chat.send)(text);
    scroller.current?.scrollTo({ top: 0 });
  };
  const idle = !busy && !unsent;

  return (
    <div className="app" data-status={busy ? "busy" : "ready"}>
      <Conversations current={id} changed={`${busy} ${messages.length}`} />
      <div className="chat">
        <header>
          <button popoverTarget="conversations">Chats</button>
          <h1>Lariat web chat</h1>
          <span className="tag">Sample data</span>
        </header>
        <div className="scroll" ref={scroller}>
          <main aria-live="polite" aria-busy={busy} className={unsent && "unsent"}>
            {!last && idle && (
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
                answer={message === last && idle && !clicked ? once(chat.answer) : undefined}
              />
            ))}
            {chat.warnings.map((text) => (
              <p key={text} className="warning">
                Warning: {text}
              </p>
            ))}
            {outage && <p className="warning">Reconnecting… {outage.message}</p>}
            {busy && !outage && last && <p className="quiet working">Working…</p>}
            {problem && <p role="alert">{problem.message}</p>}
            {unsent && <p role="alert">Not sent. {unsent.message}</p>}
            <fieldset className="actions" disabled={clicked}>
              {unsent && <button className="primary" onClick={once(chat.sendAgain)}>Send again</button>}
              {unsent && <button onClick={once(chat.discard)}>Discard</button>}
              {idle && last?.metadata?.status === "failed" && (
                <button className="primary" onClick={once(chat.retry)}>Retry</button>
              )}
              {idle && last && !chat.asks && (
                <button className="link" onClick={once(chat.regenerate)}>Regenerate</button>
              )}
            </fieldset>
          </main>
        </div>
        <Composer
          hint={chat.asks ? "Approve or deny the call first" : "Write a message"}
          send={idle && !chat.asks ? send : undefined}
          stop={chat.streaming ? { disabled: clicked, onClick: once(chat.stop) } : undefined}
        />
      </div>
    </div>
  );
}
