package shared

import (
	"crypto/subtle"
	"slices"

	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/keying"
)

// A proof is what this process knows of one result's tables, in terms that others share.
type proof struct {
	Evidence
	board *board
	// marks are those that invalidate the result. With anyMark set, all do.
	marks   []string
	anyMark bool
}

// proofOf is called after the watches have been synced, and after the read has taken
// its tick: whatever changes the proof later moves a counter too. It returns nil while
// others have yet to hear of an own write to the tables.
func (t *Tier) proofOf(s *session.Session, r *session.Read, b *board) *proof {
	in := s.Conn.Catalog()
	if in == nil {
		return nil
	}
	subject := t.Counters.Subject(r.Plan.Group, in)
	positions, ok := s.Conn.Positions(s.WatchesOf(r), subject)
	if !ok {
		return nil
	}
	p := &proof{board: b, marks: []string{allPurged, statementMark(r.Plan.Hash)}, anyMark: subject.Unnamed}
	p.marks = append(p.marks, tableMarks(tablePurged, subject.Tables)...)
	if r.MaxAge == 0 {
		p.marks = append(append(p.marks, allWritten), tableMarks(tableWritten, subject.Tables)...)
	}
	p.add("schema", in.Fingerprint())
	for _, position := range positions {
		p.Progress += position.Progress
		p.marks = append(p.marks, answerMarks(position.Revocable)...)
		for _, answer := range position.Answers {
			p.add(answer...)
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	copy(p.Generation[:], b.known.Generation)
	if p.Version = b.known.Number; !p.standsLocked(p.Version) {
		return nil
	}
	return p
}

// add takes the answers in any order.
func (p *proof) add(parts ...string) {
	digest := keying.Digest(parts...)
	subtle.XORBytes(p.Answers[:], p.Answers[:], digest[:])
}

// accepts reports whether a result with that evidence is at least as fresh as one
// that this process's watches would let it serve.
func (p *proof) accepts(theirs *Evidence) bool {
	if !p.compares(theirs) || theirs.Progress < p.Progress {
		return false
	}
	b := p.board
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.known.Generation == string(theirs.Generation[:]) && p.standsLocked(theirs.Version)
}

// compares reports whether it can be told which of the two is the newer.
func (p *proof) compares(theirs *Evidence) bool {
	return p.Generation == theirs.Generation && p.Answers == theirs.Answers
}

// standsLocked reports whether none of the marks was raised after version, or is about to be.
func (p *proof) standsLocked(version uint64) bool {
	b := p.board
	if p.anyMark {
		return b.known.Number <= version && len(b.unsent.marks) == 0
	}
	return !slices.ContainsFunc(p.marks, func(mark string) bool { return b.marks[mark] > version || b.unsent.marks[mark] != 0 })
}
