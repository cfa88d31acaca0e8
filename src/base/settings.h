/*
 * settings.h
 *		The extension's configuration parameters.
 */
#ifndef SETTINGS_H
#define SETTINGS_H

/* The upper limit of username_bloom.max_filters */
#define MAX_MAX_FILTERS 1024

extern bool setting_enabled;
extern bool setting_gate_queries;
extern int setting_max_memory_kb;
extern int setting_max_filters;
extern bool setting_standby;

extern void settings_define(void);

static inline bool
settings_gate_is_on(void)
{
	return setting_gate_queries && setting_enabled;
}

#endif /* SETTINGS_H */
