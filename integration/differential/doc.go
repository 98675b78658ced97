// Package differential looks for results that a write changed, but that the cache
// spared. It generates reads and writes that often nearly meet, and compares each
// hit with the bare driver. docs/testing.md says how to run it for longer.
package differential
