import { useChat } from "@ai-sdk/react";
import { isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { useCallback, useEffect, useRef, useState } from "react";

import * as api from "./api";

const RECONNECT_MS = 1000;

function asks(message?: api.Message): boolean {
  return !!message?.parts.some((part) => isToolUIPart(part) && part.state === "approval-requested");
}

/** `useChat`, kept in step with the server through lost connections and restarts. */
export function useConversation(id: string) {
  const [warnings, setWarnings] = useState<string[]>([]);
  const [problem, setProblem] = useState<Error>();
  const [syncing, setSyncing] = useState(true);
  /** Why the conversation cannot be loaded, while that is being tried again. */
  const [outage, setOutage] = useState<Error>();
  const loop = useRef<{ streamError?: Error }>(undefined);
  const regenerates = useRef(false);

  const chat = useChat<api.Message>({
    id,
    transport: api.transport,
    // The SDK looks only at the last step, and a sub-agent's approval has a step of its own.
    sendAutomaticallyWhen: ({ messages }) =>
      !asks(messages.at(-1)) && lastAssistantMessageIsCompleteWithApprovalResponses({ messages }),
    // Warnings are transient, so they are in no message. Each step may repeat one.
    onData: (part) => {
      if (part.type !== "data-warning") return;
      const text = api.warningText(part.data);
      setWarnings((shown) => (shown.includes(text) ? shown : [...shown, text]));
    },
    // Whether the stream broke or the run failed, the server knows where things stand.
    onError: (error) => {
      if (loop.current) loop.current.streamError = error;
      else if (!(error instanceof api.NotSent)) void sync();
    },
  });
  const { setMessages, resumeStream, clearError } = chat;

  /** Shows the stored conversation, and follows an answer under way until it has ended. */
  const sync = useCallback(async (): Promise<void> => {
    setSyncing(true);
    for (let running = true; running; ) {
      const pass: typeof loop.current = (loop.current = {});
      try {
        const stored = await api.load(id);
        setMessages(stored.messages);
        setOutage(undefined);
        running = stored.status === "running";
        if (running) await resumeStream();
        clearError();
        if (!pass.streamError) continue;
      } catch (error) {
        setOutage(error as Error);
      }
      await new Promise((wake) => setTimeout(wake, RECONNECT_MS));
    }
    loop.current = undefined;
    setSyncing(false);
  }, [id, setMessages, resumeStream, clearError]);
  useEffect(() => void sync(), [sync]);

  const begin = (regenerate: boolean, post: () => unknown) => {
    regenerates.current = regenerate;
    setProblem(undefined);
    setWarnings([]);
    post();
  };
  const streaming = chat.status === "submitted" || chat.status === "streaming";
  return {
    messages: chat.messages,
    warnings,
    problem,
    outage,
    streaming,
    busy: streaming || syncing,
    asks: asks(chat.messages.at(-1)),
    unsent: chat.error instanceof api.NotSent && !syncing ? chat.error : undefined,
    send: (text: string) => begin(false, () => chat.sendMessage({ text })),
    answer: (answer: { id: string; approved: boolean }) =>
      begin(false, () => chat.addToolApprovalResponse(answer)),
    regenerate: () => begin(true, chat.regenerate),
    retry: () => begin(false, () => api.retry(id).then(sync, setProblem)),
    stop: () => api.stop(id).catch(setProblem),
    sendAgain: () => (regenerates.current ? chat.regenerate() : chat.sendMessage()),
    discard: sync,
  };
}
