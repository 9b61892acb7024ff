// Looks for examples of the data that all operators accept.
//
// An operator that fails leaves a *demand*: that one of its doubts be decided the other way. Later
// guesses meet all the demands so far, so that mending for one operator does not undo another's.
#pragma once

#include "graph/sizes/polynomial.h"

// For an operator that has failed. Changes guesses to meet its demand, and outdates the pass. False
// if it finds none that do.
bool mend_guesses(struct sizes *sizes);
// For one that is failing, and knows that its cure is to make this size not negative.
void restate_doubts(struct size size);
// Like mend_guesses, for one that would only do better, and so leaves no demand.
void improve_guess(struct sizes *sizes);
// For an example and a typical value that schedules can go by. It changes only a guess that no
// operator has cared about, and adds no condition.
void wish_at_least(struct size size, int64_t least);
// Lowers the datum's example to that of `most`, and demands the same of later guesses.
void limit_guess(struct symbol *symbol, struct size most);
// For a symbol that is replaced. Operators that still fail will demand again, in the new terms.
void forget_demands_on(const struct symbol *symbol);
