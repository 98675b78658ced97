//go:build !linux

package testdb

import "syscall"

// Outside Linux a server runs as this process's user, and outlives a panic.
type owner struct{}

func lookupOwner(string) (*owner, error) { return &owner{}, nil }

func (*owner) chown(string) error { return nil }

func (*owner) attributes() *syscall.SysProcAttr { return nil }

func serverParent() string { return "" }
