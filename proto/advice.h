// Where a cut would load, the message of an `unsupported` error ends with this and a JSON list of
// names. A client may put the end in its own terms.
#pragma once

#define CUT_ADVICE ". To run the model up to there, "
#define CUT_ON_THE_SOCKET "load it with \"outputs\": "
