package rig

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"
)

// Refills requires one miss and then a hit, both right.
func (r *Rig) Refills(query string) {
	r.T.Helper()
	r.Miss(query)
	r.Hit(query)
}

// RegainsHits waits out a pause, such as that after a watch's failures. It requires
// right answers, and a hit well before a write's wait would end.
func (r *Rig) RegainsHits(query string) {
	r.T.Helper()
	for deadline := time.Now().Add(15 * time.Second); !r.Fresh(query); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.T.Fatalf("no hits again: %s\n%s", query, r.Log)
		}
	}
}

// LoggedOnly requires that the log has one line for each text, in order.
func (r *Rig) LoggedOnly(texts ...string) {
	r.T.Helper()
	lines := strings.FieldsFunc(r.Log.String(), func(c rune) bool { return c == '\n' })
	if len(lines) != len(texts) {
		r.T.Fatalf("want lines with %q, got\n%s", texts, r.Log)
	}
	for i, text := range texts {
		if !strings.Contains(lines[i], text) {
			r.T.Fatalf("want %q in %s", text, lines[i])
		}
	}
}

// Until waits for done to hold, for what happens in the background.
func (r *Rig) Until(what string, done func() bool) {
	r.T.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.T.Fatalf("waited in vain until %s\n%s", what, r.Log)
		}
	}
}

// FailsAlike requires the bare driver's error, in type and text.
func (r *Rig) FailsAlike(try func(*sql.DB) error) {
	r.T.Helper()
	got, want := try(r.App), try(r.Out)
	if want == nil || fmt.Sprintf("%T %[1]v", got) != fmt.Sprintf("%T %[1]v", want) {
		r.T.Errorf("got %T %[1]v, want %T %[2]v", got, want)
	}
}

// RequireComplaint requires an error that has the text, and not the password hunter2.
func RequireComplaint(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want %q and no password", err, want)
	}
}
