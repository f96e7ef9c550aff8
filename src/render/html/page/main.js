// A saved file carries its run; a served page asks the program for it.

import { byId } from "./dom.js";
import { startSession } from "./session.js";
import { RunView } from "./view.js";

const saved = JSON.parse(byId("data").textContent ?? "");
if (saved) new RunView(saved, {});
else startSession();
