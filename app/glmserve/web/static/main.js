// The pages' only script. Each module listens for its own part of a page.

import "./actions.js";
import "./correction.js";
import "./downloads.js";
import "./exploration.js";
import "./home.js";
import "./job.js";
import "./lists.js";
import "./model.js";
import "./newest.js";
import "./retraining.js";
import "./selection.js";
import "./training.js";
