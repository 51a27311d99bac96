import { type ComponentProps, type KeyboardEvent, type SyntheticEvent, useState } from "react";

type Props = {
  hint: string;
  /** Absent while nothing can be sent. */
  send?: (text: string) => void;
  /** Present while an answer can be stopped. */
  stop?: ComponentProps<"button">;
};

export function Composer({ hint, send, stop }: Props) {
  const [draft, setDraft] = useState("");
  const canSend = send && draft.trim() !== "";
  const submit = (event: SyntheticEvent) => {
    event.preventDefault();
    if (!canSend) return;
    send(draft);
    setDraft("");
  };
  // A phone's keyboard has no Shift+Enter, and an input method uses Enter to choose a word.
  const submitOnEnter = (event: KeyboardEvent) => {
    const isPlain = !event.shiftKey && !event.nativeEvent.isComposing;
    if (event.key === "Enter" && isPlain && !matchMedia("(pointer: coarse)").matches) submit(event);
  };
  return (
    <form onSubmit={submit}>
      <textarea
        aria-label="Message"
        placeholder={hint}
        rows={draft.split("\n").length}
        value={draft}
        onChange={(event) => setDraft(event.target.value)}
        onKeyDown={submitOnEnter}
      />
      {stop ? (
        <button key="stop" type="button" {...stop}>Stop</button>
      ) : (
        <button key="send" className="primary" disabled={!canSend}>Send</button>
      )}
    </form>
  );
}
