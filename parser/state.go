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

// The uses. Locks that end with the transaction are not listed.
const (
	SetsSetting StateOp = iota
	// SetsLocally lasts until the transaction ends.
	SetsLocally
	// SetsIsolation names a transaction's level by one word, such as "committed".
	SetsIsolation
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
// It reports whether the call reads a setting whose name is known.
func (p *parser) sessionCall(function string, opened int) bool {
	op, ok := stateFunctions[function]
	if !ok {
		return false
	}
	if op == SetsSetting {
		op = p.sets(p.ts.are(p.i-2, ",", "true"))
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
	return op == ReadsSetting && p.Dialect == Postgres && use != StateUse{Op: op} && slices.Contains(p.State, use)
}

// sessionVariables are MySQL's that each session has its own value of, and that only SET changes.
var sessionVariables = setOf(`time_zone sql_mode lc_time_names lc_messages default_week_format div_precision_increment
	group_concat_max_len character_set_client character_set_connection character_set_results collation_connection
	block_encryption_mode max_sort_length sql_select_limit sql_safe_updates foreign_key_checks unique_checks
	auto_increment_increment auto_increment_offset max_execution_time max_statement_time optimizer_switch
	cte_max_recursion_depth max_recursive_iterations windowing_use_high_precision`)

// isSessionVariable reports whether the current token starts @@x or @@session.x, for such an x.
func (p *parser) isSessionVariable() bool {
	name, system := strings.CutPrefix(Lower(p.ts[p.i].text), "@@")
	if p.ts.word(p.i+1) == "." {
		system, name = system && (name == "session" || name == "local"), Lower(p.ts.at(p.i+2).text)
	}
	return p.Dialect == MySQL && system && sessionVariables[name]
}

// sets notes a change of a setting that will be listed.
func (p *parser) sets(locally bool) StateOp {
	switch {
	case locally:
		p.Local = true
		return SetsLocally
	case p.Dialect == Postgres:
		p.Switches = true
	default:
		p.Session = true
	}
	return SetsSetting
}

var (
	assignWords = setOf("to = from ;")
	// phrases are the settings that PostgreSQL's SET also has words of its own for.
	phrases = map[string]string{"time": "timezone", "schema": "search_path", "role": "role", "authorization": "session_authorization"}
)

// settingOf returns the name in a SET or RESET of PostgreSQL's, or "".
func settingOf(ts tokens) string {
	i := 1
	for (ts.word(i) == "session" || ts.word(i) == "local") && ts.word(i+1) != "." {
		i++
	}
	name, phrase := ts.at(i).text, phrases[ts.word(i)]
	for ; ts.word(i+1) == "."; i += 2 {
		name, phrase = name+"."+ts.at(i+2).text, ""
	}
	// A negative value may share its token with the sign of equality.
	assigns := i+1 == len(ts) || assignWords[ts.word(i+1)] || strings.HasPrefix(ts.word(i+1), "=")
	if phrase != "" || !assigns || name == "all" {
		return phrase
	}
	return strings.Clone(name)
}

// namedSetting handles such a statement.
func (p *parser) namedSetting(ts tokens, locally bool) {
	if name := settingOf(ts); p.Dialect != MySQL && (name != "" || locally) {
		p.useState(StateUse{Op: p.sets(locally), Name: name})
	} else {
		p.Session = true
	}
}

var isolationLevels = setOf("committed uncommitted repeatable serializable")

// isolation handles the modes of BEGIN and SET TRANSACTION.
func (p *parser) isolation(ts tokens) {
	if i := ts.find(isolationLevels); i >= 0 && p.Dialect == Postgres {
		p.useState(StateUse{Op: SetsIsolation, Name: strings.Clone(ts.word(i))})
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
