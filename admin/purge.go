package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/parser"
)

const (
	maxBody = 1 << 20
	usage   = `send table=NAME or all=true as a form, or {"tables": ["NAME"]} or {"all": true} as JSON`
)

// A purgeResponse is the answer to a POST.
type purgeResponse struct {
	Purged *purgeRequest `json:"purged,omitempty"`
	Error  string        `json:"error,omitempty"`
}

func (h *handler) purge(w http.ResponseWriter, r *http.Request) (status int, _ purgeResponse) {
	if err := h.origins.Check(r); err != nil {
		return http.StatusForbidden, purgeResponse{Error: "nothing was purged: " + err.Error()}
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	request, err := readPurgeRequest(r)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, purgeResponse{Error: "nothing was purged: the request is larger than 1 MiB"}
	}
	if err != nil {
		return http.StatusBadRequest, purgeResponse{Error: fmt.Sprintf("nothing was purged: %.200s; %s", err, usage)}
	}
	switch {
	case request.All:
		err = h.cache.PurgeAll(r.Context())
	case request.unquoted:
		err = h.purgeUnquoted(r.Context(), request.Tables[0])
	default:
		err = h.cache.PurgeTables(r.Context(), request.Tables...)
	}
	switch {
	case err == nil:
		return http.StatusOK, purgeResponse{Purged: &request}
	case errors.Is(err, freshsql.ErrUnknownTable):
		return http.StatusNotFound, purgeResponse{Error: err.Error()}
	}
	return http.StatusBadGateway, purgeResponse{Error: err.Error()}
}

// purgeUnquoted purges a schema.table whose parts may hold dots themselves. It
// tries each dot as the one between the two.
func (h *handler) purgeUnquoted(ctx context.Context, name string) error {
	const maxSchema = 256
	outcome := fmt.Errorf("%w %.100q", freshsql.ErrUnknownTable, name)
	for i, r := range name[:min(len(name), maxSchema+1)] {
		if r != '.' {
			continue
		}
		err := h.cache.PurgeTables(ctx, parser.Quote(name[:i])+"."+parser.Quote(name[i+1:]))
		if err == nil {
			outcome = nil
		} else if !errors.Is(err, freshsql.ErrUnknownTable) {
			return err
		}
	}
	return outcome
}
