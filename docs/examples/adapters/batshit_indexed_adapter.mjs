// batshit, with the resolver that indexes the records.

import { keyResolver } from "@yornaath/batshit";

import batshit from "./batshit_adapter.mjs";

export { declaration } from "./batshit_adapter.mjs";

export default (options) => batshit(options, keyResolver("id", { indexed: true }));
