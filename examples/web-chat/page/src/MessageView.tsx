// Whatever a model or a tool wrote goes in as React text, never as markup.

import { type DynamicToolUIPart, type ToolUIPart, getToolName, isToolUIPart } from "ai";

import type { Details, Message } from "./api";
import { ArtifactView } from "./ArtifactView";
import { Sources } from "./Sources";

/** Absent while an approval cannot be answered, which disables its buttons. */
type Answer = ((answer: { id: string; approved: boolean }) => unknown) | undefined;
type ToolPart = ToolUIPart | DynamicToolUIPart;

export function MessageView({ message, answer }: { message: Message; answer: Answer }) {
  const artifacts = message.parts.filter((part) => part.type === "data-artifact");
  const approvals = message.parts.filter((part) => part.type === "data-approval");
  const { status, reason } = message.metadata ?? {};
  return (
    <article className={message.role}>
      {message.parts.map((part, position) => {
        if (part.type === "text") return <p key={position}>{part.text}</p>;
        if (part.type === "reasoning") {
          return (
            <details key={position} className="quiet">
              <summary>Reasoning</summary>
              <p>{part.text}</p>
            </details>
          );
        }
        if (!isToolUIPart(part)) return null;
        const asked = approvals.find((approval) => approval.id === part.toolCallId)?.data;
        return <ToolView key={part.toolCallId} part={part} answer={answer} {...asked} />;
      })}
      {artifacts.length > 0 && (
        <div className="artifacts">
          {artifacts.map((part) => (
            <ArtifactView key={part.id} artifact={part.data} />
          ))}
        </div>
      )}
      <Sources parts={message.parts} />
      {status === "cancelled" && <p className="quiet">Stopped.</p>}
      {reason && <p className={status === "failed" ? "failed" : "quiet"}>Not finished: {reason}</p>}
    </article>
  );
}

const STATES: Record<ToolPart["state"], string> = {
  "input-streaming": "Preparing",
  "input-available": "Running",
  "approval-requested": "Needs approval",
  "approval-responded": "Answered",
  "output-available": "Done",
  "output-error": "Failed",
  "output-denied": "Denied",
};

function ToolView(props: { part: ToolPart; answer: Answer; details?: Details; note?: string }) {
  const { part, answer, details, note } = props;
  const result = part.state === "output-error" ? part.errorText : part.output;
  return (
    <section className="tool" data-state={part.state}>
      <div className="call">
        <strong>{getToolName(part)}</strong>
        <code>{JSON.stringify(part.input)}</code>
        <span className="tag">{STATES[part.state]}</span>
      </div>
      {details && <Preview details={details} />}
      {result !== undefined && (
        <p className="quiet">{typeof result === "string" ? result : JSON.stringify(result)}</p>
      )}
      {part.state === "approval-requested" && (
        <fieldset className="actions" disabled={!answer}>
          <button className="primary" onClick={() => answer?.({ id: part.approval.id, approved: true })}>
            Approve
          </button>
          <button onClick={() => answer?.({ id: part.approval.id, approved: false })}>Deny</button>
          <span className="quiet">{note}</span>
        </fieldset>
      )}
    </section>
  );
}

const LINES: Record<string, string> = { "+": "added", "-": "removed", "@": "quiet" };

function Preview({ details }: { details: Details }) {
  if (details.kind !== "edit") {
    return <pre>{details.kind === "exec" ? details.command : details.text}</pre>;
  }
  const lines = details.diff.trimEnd().split("\n");
  return (
    <pre className="diff">
      <b>{details.path}</b>
      {lines.map((line, position) => (
        <span key={position} className={LINES[line.charAt(0)]}>
          {line}
        </span>
      ))}
    </pre>
  );
}
