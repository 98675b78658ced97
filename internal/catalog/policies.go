package catalog

import (
	"slices"

	"github.com/freshsql/freshsql/parser"
)

// An Audience says what a policy of row security applies to.
type Audience struct {
	// Reads is set unless only writes and locking reads evaluate it.
	Reads bool
	// Roles are keys of Definition.Members. Nil is everybody.
	Roles []string
	// Owner is the table's, or "" if row security is forced on the owner too.
	Owner string
}

// followPolicies follows those that a read of r evaluates. Below a view or a function,
// the role may be that one's owner.
func (a *analysis) followPolicies(r *relation, s scope) {
	for i, policy := range r.Policies {
		if audience, limited := r.Audiences[i]; limited && a.Refusal.Cause == None && a.firing == 0 {
			if !audience.Reads || len(s.via) == 0 && !a.binds(audience) {
				continue
			}
			a.Secured = true
		}
		a.followBody(policy, s.inside("policy on", r.Name))
	}
}

// binds errs towards yes: it does not ask whether a role inherits from those that it has.
func (a *analysis) binds(audience Audience) bool {
	switch {
	case a.role == "":
		return true
	case a.role == audience.Owner, slices.Contains(a.exempt, a.role):
		return false
	}
	return audience.Roles == nil || slices.ContainsFunc(audience.Roles, func(role string) bool { return slices.Contains(a.members[role], a.role) })
}

// refuseFoldedSetting looks for a setting that an IMMUTABLE function reads. The server
// may keep such a function's result in a plan, and so answer for an earlier tenant.
func (a *analysis) refuseFoldedSetting(f *Function) {
	reads := func(use parser.StateUse) bool { return use.Op == parser.ReadsSetting }
	if f.Volatility != Immutable || a.folded || !slices.ContainsFunc(a.State, reads) {
		return
	}
	alone := analysis{Catalog: a.Catalog, Effects: &Effects{}, dialect: a.dialect, folded: true}
	if alone.run(f, anyArgs, scope{}); slices.ContainsFunc(alone.State, reads) {
		a.refuse(Unstable, f.Name.String())
	}
}
