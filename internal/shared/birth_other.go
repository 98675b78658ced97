//go:build !linux

package shared

// birth is known only on Linux.
func birth(string) string { return "" }
