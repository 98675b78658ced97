package session

import (
	"strconv"

	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/keying"
)

// Flags that keep keys apart.
const (
	preparedKey byte = 1 << iota
	agedKey
	privateKey
)

// AppendKey appends all that the result of a planned read depends on, besides the
// data: its statement, arguments and scope, and the connection's identity.
func (s *Session) AppendKey(dst []byte, r *Read) ([]byte, reason.Reason) {
	scope, flags := r.Scope, byte(0)
	if r.Private {
		scope, flags = strconv.FormatUint(s.Serial, 10)+" "+scope, privateKey
	}
	if s.named.keyed = s.named.keyed[:0]; r.Plan.State != nil {
		settings, why := s.settingsRead(r)
		if why != reason.None {
			return dst, why
		}
		scope = strconv.Quote(scope) + settings
	}
	if r.Prepared {
		flags |= preparedKey
	}
	if r.MaxAge > 0 {
		flags |= agedKey
	}
	dst, exact := keying.Append(dst, r.Plan.Digest, s.identity.digests.results, scope, flags, r.Args)
	if !exact {
		return dst, reason.OddArgument
	}
	return dst, reason.None
}
