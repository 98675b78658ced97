package dialect

import (
	"context"
	"errors"
)

// A Prober follows one connection from the time that its identity was read, by questions
// that cost a fraction of reading it anew.
type Prober interface {
	// Kind says how a setting, named in lower case, shows in the identity.
	Kind(setting string) SettingKind
	// Probe brings id up to date, and takes a snapshot.
	Probe(ctx context.Context, c Conn, id *Identity, q ProbeQuestion) (Snapshot, error)
	// Check only takes a snapshot, inside a transaction.
	Check(ctx context.Context, c Conn, id *Identity) (Snapshot, error)
}

// A ProbeQuestion names settings, which must be plain words and dots.
type ProbeQuestion struct {
	// Named go into Identity.Named. Local are Listed ones that the transaction has changed.
	Named, Local []string
}

// ErrApart is a Prober's answer in a transaction that does not see what others would: it
// has written, or keeps one snapshot.
var ErrApart = errors.New("the transaction has a view of its own")

// A SettingKind is how a setting shows in an identity.
type SettingKind uint8

// The kinds of setting.
const (
	// Listed is in Settings, where only Identify notices a lasting change.
	Listed SettingKind = iota
	// Unloaded is Listed, but has no value until its library happens to be loaded.
	Unloaded
	// Probed is in Settings, and a probe notices its change. Parsed is also in Parsing.
	Probed
	Parsed
	// Custom is reported only by name.
	Custom
	// Moving changes by itself.
	Moving
)
