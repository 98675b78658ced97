// Package admin serves a page that shows what a cache is doing, the same as JSON,
// and purges by POST. It has no login: mount it behind the application's own.
package admin

import (
	"encoding/json"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/freshsql/freshsql"
)

type handler struct {
	cache   *freshsql.Cache
	history *history
	origins http.CrossOriginProtection
}

// Handler returns the page of a cache. It ignores the request's path, so it works
// wherever it is mounted. The history of the hit rate begins with this call.
//
// GET returns the page, or JSON for ?format=json or Accept: application/json. POST
// purges what a form or a JSON object names: table=NAME, or all=true.
func Handler(cache *freshsql.Cache) http.Handler {
	if cache == nil {
		panic("admin: Handler needs a cache; get it from freshsql.From")
	}
	totals := func() counts { return countsOf(cache.Counts()) }
	h := &handler{cache: cache, history: newHistory(time.Now(), totals())}
	// A handler that is no longer referenced stops sampling.
	runtime.AddCleanup(h, func(stop func()) { stop() }, h.history.follow(totals))
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		if wantsJSON(r) {
			writeJSON(w, http.StatusOK, h.report())
		} else {
			writePage(w, http.StatusOK, h.report(), viewOf(r.URL.Query()), purgeResponse{})
		}
	case http.MethodPost:
		if status, response := h.purge(w, r); accepts(r, "text/html") && !wantsJSON(r) {
			writePage(w, status, h.report(), viewOf(r.URL.Query()), response)
		} else {
			writeJSON(w, status, response)
		}
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
		writeJSON(w, http.StatusMethodNotAllowed, purgeResponse{Error: "use GET to look, or POST to purge"})
	}
}

func wantsJSON(r *http.Request) bool {
	return strings.EqualFold(r.URL.Query().Get("format"), "json") || accepts(r, "application/json") && !accepts(r, "text/html")
}

func accepts(r *http.Request, mediaType string) bool {
	return strings.Contains(strings.ToLower(r.Header.Get("Accept")), mediaType)
}

func writeJSON[T report | purgeResponse](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has left
}
