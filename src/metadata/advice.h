/*
 * advice.h
 *		What attach() tells its caller.
 */
#ifndef ADVICE_H
#define ADVICE_H

#include "metadata/registration.h"

extern void advise_on_attach(const Registration *registration);

#endif /* ADVICE_H */
