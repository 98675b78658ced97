package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/parser"
)

const (
	maxBody = 1 << 20
	usage   = `send table=NAME or all=true as a form, or {"tables": ["NAME"]} or {"all": true} as JSON`
)

// A purgeResponse is the answer to a POST. It can have both an error and something purged.
type purgeResponse struct {
	Purged *purgeRequest `json:"purged,omitempty"`
	// Unknown are the names that were not found.
	Unknown []string `json:"unknown,omitempty"`
	Error   string   `json:"error,omitempty"`
	// cause is the error for the page, which says by itself what was purged.
	cause string
}

// Notice is the response in sentences.
func (r purgeResponse) Notice() string {
	var notice string
	switch {
	case r.Purged == nil && r.Error == "":
		return ""
	case r.Purged == nil:
		notice = "Nothing was purged."
	case r.Purged.All && len(r.Unknown) > 0:
		notice = "Purged every result, since the database could not be asked about " + r.Typed() + "."
	case r.Purged.All:
		notice = "Purged every result."
	default:
		notice = "Purged " + strings.Join(r.Purged.Tables, ", ") + "."
	}
	for line := range strings.Lines(r.cause) {
		line = strings.TrimPrefix(strings.TrimSpace(line), "freshsql: ")
		first, size := utf8.DecodeRuneInString(line)
		notice += "\n" + string(unicode.ToUpper(first)) + line[size:] + "."
	}
	return notice
}

// Typed is what stays in the page's field, to be corrected.
func (r purgeResponse) Typed() string { return strings.Join(r.Unknown, ", ") }

func refusal(cause, hint string) purgeResponse {
	return purgeResponse{Error: "nothing was purged: " + cause + hint, cause: cause}
}

func (h *handler) purge(w http.ResponseWriter, r *http.Request) (status int, _ purgeResponse) {
	if err := h.origins.Check(r); err != nil {
		return http.StatusForbidden, refusal(err.Error(), "")
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	request, err := readPurgeRequest(r)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, refusal("the request is larger than 1 MiB", "")
	}
	if err != nil {
		return http.StatusBadRequest, refusal(fmt.Sprintf("%.200s", err), "; "+usage)
	}
	switch {
	case request.All:
		err = h.cache.PurgeAll(r.Context())
	case request.unquoted:
		err = h.purgeUnquoted(r.Context(), request.Tables[0])
	default:
		err = h.cache.PurgeTables(r.Context(), request.Tables...)
	}
	if err == nil {
		return http.StatusOK, purgeResponse{Purged: &request}
	}
	if errors.Is(err, freshsql.ErrUnknownTable) {
		return http.StatusNotFound, failure(request, err)
	}
	return http.StatusBadGateway, failure(request, err)
}

// failure says what a request has purged in spite of an error.
func failure(request purgeRequest, err error) purgeResponse {
	response := purgeResponse{Error: err.Error(), cause: err.Error()}
	partly, ok := errors.AsType[*freshsql.PurgeError](err)
	if ok {
		response.cause, response.Unknown = partly.Err.Error(), partly.Unknown
	}
	switch {
	case request.All, ok && partly.All:
		response.Purged = &purgeRequest{All: true}
	case ok && len(partly.Unknown) == 0:
		response.Purged = &request
	case ok && len(partly.Purged) > 0:
		response.Purged = &purgeRequest{Tables: partly.Purged}
	}
	return response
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
