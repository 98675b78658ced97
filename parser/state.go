package parser

import (
	"slices"
	"strconv"
	"strings"
)

// A StateUse is one use of session state that the server lists only by name.
type StateUse struct {
	Op StateOp
	// Name is set if a literal gives the name, and Argument, from 1, if a
	// placeholder does. With neither, the name is computed.
	Name     string
	Argument int
}

// A StateOp is what a statement does with a setting or an advisory lock.
type StateOp uint8

// The uses. Those that end with the transaction are not listed.
const (
	SetsSetting StateOp = iota
	ReadsSetting
	TakesLock
	ReleasesLock
	ReleasesAllLocks
)

var stateFunctions = map[string]StateOp{
	"set_config": SetsSetting, "current_setting": ReadsSetting,
	"pg_advisory_lock": TakesLock, "pg_advisory_lock_shared": TakesLock,
	"pg_try_advisory_lock": TakesLock, "pg_try_advisory_lock_shared": TakesLock, "get_lock": TakesLock,
	"pg_advisory_unlock": ReleasesLock, "pg_advisory_unlock_shared": ReleasesLock, "pg_advisory_unlock_all": ReleasesLock,
	"release_lock": ReleasesLock, "release_all_locks": ReleasesAllLocks,
}

// sessionCall handles a call that has just been closed, and was opened at the given index.
func (p *parser) sessionCall(function string, opened int) {
	op, ok := stateFunctions[function]
	if !ok {
		return
	}
	if op == SetsSetting {
		if p.ts.are(p.i-2, ",", "true") {
			p.Local = true
			return
		}
		p.Session = true
	}
	use, first, next := StateUse{Op: op}, p.ts.at(opened+1), opened+2
	if p.ts.are(next, "::", "text") {
		next += 2
	}
	switch after := p.ts.word(next); {
	case after != "," && after != ")":
	case first.kind == tokenString:
		use.Name = strings.Clone(first.text)
	case first.kind != tokenPlaceholder || p.body:
	case first.text != "?":
		use.Argument, _ = strconv.Atoi(first.text[1:]) // 0 for a named one
	case p.Statements <= 1 && len(p.State) < maxState:
		for _, t := range p.ts[:opened+2] {
			if t.kind == tokenPlaceholder {
				use.Argument++
			}
		}
	}
	p.useState(use)
}

// customSetting handles SET x.y, a name that pg_settings may lack.
func (p *parser) customSetting(ts tokens) {
	i := 1
	if ts.word(i) == "session" && ts.word(i+1) != "." {
		i++
	}
	name := ts.at(i).text
	for ; ts.word(i+1) == "."; i += 2 {
		name += "." + ts.at(i+2).text
	}
	if p.Dialect != MySQL && strings.Contains(name, ".") {
		p.useState(StateUse{Op: SetsSetting, Name: strings.Clone(name)})
	}
}

// maxState is how many uses are listed by name. Later ones count as computed.
const maxState = 64

func (p *parser) useState(use StateUse) {
	if len(p.State) >= maxState {
		use = StateUse{Op: use.Op}
	}
	if !slices.Contains(p.State, use) {
		p.State = append(p.State, use)
	}
}
