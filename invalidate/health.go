package invalidate

import (
	"log/slog"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
)

// Health is the record of one of the cache's questions, over all connections.
type Health struct {
	name string
	log  *slog.Logger

	mu       sync.Mutex
	status   Status
	logged   string
	loggedAt clock.Time
}

// NewHealth returns the record of a question that has not been asked yet.
func NewHealth(name string, log *slog.Logger) *Health { return &Health{name: name, log: log} }

// Status is a copy of a Health.
type Status struct {
	Name      string
	Questions int64
	// Answer is the latest good answer in short, and AnsweredAt its time.
	Answer     string
	AnsweredAt time.Time
	// Err is the latest failure, and FailedAt its time.
	Err      error
	FailedAt time.Time
}

// Status returns the record as it stands.
func (h *Health) Status() Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	status := h.status
	status.Name = h.name
	return status
}

// Answered records a good answer.
func (h *Health) Answered() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status.Questions++
	h.status.AnsweredAt = time.Now()
}

// Describe records the latest answer in short.
func (h *Health) Describe(answer string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status.Answer = answer
}

// Failed logs the first failure of a run, unless the same was logged just now.
func (h *Health) Failed(err error, first bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status.Questions++
	h.status.Err, h.status.FailedAt = err, time.Now()
	if cause := err.Error(); first && (cause != h.logged || clock.Now()-h.loggedAt > time.Minute) {
		h.logged, h.loggedAt = cause, clock.Now()
		h.log.Warn("freshsql: a check failed, so reads go to the database until it works", "check", h.name, "error", cause)
	}
}
