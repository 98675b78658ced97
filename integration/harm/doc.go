// Package harm tests, through the public API alone, that a program which works on
// the bare driver works through the cache: in time, and with its own rows.
package harm
