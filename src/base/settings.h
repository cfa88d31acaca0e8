/*
 * settings.h
 *		The extension's configuration parameters.
 */
#ifndef SETTINGS_H
#define SETTINGS_H

extern bool setting_enabled;
extern int setting_max_memory_kb;
extern int setting_max_filters;
extern bool setting_standby;

extern void settings_define(void);

#endif /* SETTINGS_H */
