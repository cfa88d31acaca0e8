/*
 * advice.h
 *		What attach() and detach() tell their caller.
 */
#ifndef ADVICE_H
#define ADVICE_H

#include "metadata/registration.h"

extern void advise_on_attach(const Registration *registration, bool picked,
							 const IndexDef *meant_before);
extern void advise_on_detach(Oid table, const IndexDef *meant_before);

#endif /* ADVICE_H */
