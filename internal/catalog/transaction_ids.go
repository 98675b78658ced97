package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// IDUse is how a text uses PostgreSQL's transaction ids, or MySQL's GTIDs, apart from writing tables.
type IDUse struct {
	// Takes is set if it may take one: by locking a row, say, or drawing from a sequence.
	Takes bool
	// Notifies is set if it may take one as late as the commit. It implies Takes.
	Notifies bool
	// Catches is set if it may run an EXCEPTION block, which takes ids of its own.
	Catches bool
	// Reported is set for a Plain write whose count of rows every driver reports. lib/pq
	// does not for MERGE.
	Reported bool
	// Overstates is set for a write that may report rows and yet take no id, as MySQL's REPLACE of an equal row does.
	Overstates bool
	// Enclosable is set for one statement that does the same between BEGIN and COMMIT.
	Enclosable bool
}

var (
	idFunctions     = wordsOf("nextval setval txid_current pg_current_xact_id pg_logical_emit_message lowrite")
	idVerbs         = wordsOf("analyze analyse vacuum reindex lock")
	countedVerbs    = wordsOf("insert update delete")
	enclosableVerbs = wordsOf("with truncate notify refresh")
	exceptionBlock  = regexp.MustCompile(`(?is)\bexception\b.*\bwhen\b`)
)

func (u *IDUse) call(builtIn string) {
	u.Notifies = u.Notifies || builtIn == "pg_notify"
	u.Takes = u.Takes || u.Notifies || idFunctions[builtIn] || strings.HasPrefix(builtIn, "lo_")
}

func (u *IDUse) absorb(f *parser.Facts) {
	u.Notifies = u.Notifies || f.Notifies
	u.Takes = u.Takes || u.Notifies || f.Lock != "" || idVerbs[f.Verb]
}

func (a *analysis) finishIDs(f *parser.Facts) {
	if a.dialect != parser.Postgres {
		a.IDs = IDUse{Overstates: a.Plain && !countedVerbs[f.Verb]}
		return
	}
	a.IDs.Reported = a.Plain && f.Verb != "merge"
	a.IDs.Catches = slices.ContainsFunc(a.followed, exceptionBlock.MatchString)
	a.IDs.Enclosable = f.Statements == 1 && (f.Query || f.DML || enclosableVerbs[f.Verb]) &&
		!a.WritesAll && !a.Session && !a.Local && a.Control == nil
}
