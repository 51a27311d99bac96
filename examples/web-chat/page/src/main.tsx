import { generateId } from "ai";
import { createRoot } from "react-dom/client";

import { Chat } from "./Chat";
import "./style.css";

// The conversation's id is in the address, so a reload or a bookmark comes back to it.
const id = new URLSearchParams(location.search).get("chat") || generateId();
history.replaceState(null, "", `?${new URLSearchParams({ chat: id })}`);

createRoot(document.getElementById("root")!).render(<Chat id={id} />);
