// A saved file carries its run; a served page asks the program for it.

import { byId } from "./dom.js";
import { ignoreRepeatedPresses } from "./keys.js";
import { Session } from "./session.js";
import { RunView } from "./view.js";

ignoreRepeatedPresses();
const saved = JSON.parse(byId("data").textContent ?? "");
if (saved) new RunView(saved, {});
else new Session();
