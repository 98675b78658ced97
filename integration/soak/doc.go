// Package soak tests the promise "never stale" with random workloads and faults.
// docs/architecture.md says how to run it for longer.
package soak
