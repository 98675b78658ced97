package invalidate

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/tuning"
)

// A pollBench lets a test answer each question by hand. Its clock is synctest's.
type pollBench struct {
	Poll
	questions chan chan<- error
	log       strings.Builder
}

func onPollBench(t *testing.T, limit int, body func(*testing.T, *pollBench)) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now().Add(-time.Second)
		tuning.Clock.Store(new(func(time.Duration) time.Duration { return time.Since(began) }))
		defer tuning.Clock.Store(nil)
		b := &pollBench{questions: make(chan chan<- error, 100)}
		b.Health, b.Limit, b.Patience = NewHealth("test", slog.New(slog.NewTextHandler(&b.log, nil))), limit, time.Second
		body(t, b)
	})
}

// begin returns the time at which a read began, a moment ago.
func (b *pollBench) begin() clock.Time {
	defer time.Sleep(time.Microsecond)
	return clock.Now()
}

func (b *pollBench) Ask(context.Context, *Conn, clock.Time) error {
	answer := make(chan error)
	b.questions <- answer
	return <-answer
}

// reader confirms in the background, and returns once it waits or is done.
func (b *pollBench) reader(ctx context.Context, since clock.Time) <-chan bool {
	confirmed := make(chan bool, 1)
	go func() { confirmed <- b.Confirm(ctx, &Conn{Server: &Server{}}, since, b) }()
	synctest.Wait()
	return confirmed
}

// answer requires that just so many questions are open, and answers the oldest.
func (b *pollBench) answer(t *testing.T, open int, err error) {
	t.Helper()
	if len(b.questions) != open {
		t.Fatalf("%d questions are open, want %d", len(b.questions), open)
	}
	<-b.questions <- err
	synctest.Wait()
}

func TestPollSharesOnlyLaterQuestions(t *testing.T) {
	onPollBench(t, 1, func(t *testing.T, b *pollBench) {
		since := b.begin()
		asker, earlier := b.reader(t.Context(), since), b.reader(t.Context(), since)
		// The first of these begins at the very reading at which the question was asked.
		later, last := b.reader(t.Context(), b.begin()), b.reader(t.Context(), b.begin())
		b.answer(t, 1, nil)
		if !<-asker || !<-earlier || len(later)+len(last) != 0 {
			t.Error("an answer should serve just those who began before its question")
		}
		b.answer(t, 1, nil)
		if !<-later || !<-last || !<-b.reader(t.Context(), since) || b.Health.Status().Questions != 2 {
			t.Errorf("%+v", b.Health.Status())
		}
	})
}

func TestPollAsksSideBySideUpToItsLimit(t *testing.T) {
	onPollBench(t, 2, func(t *testing.T, b *pollBench) {
		first, second, third := b.reader(t.Context(), b.begin()), b.reader(t.Context(), b.begin()), b.reader(t.Context(), b.begin())
		b.answer(t, 2, nil)
		b.answer(t, 2, nil)
		if !<-first || !<-second || len(third) != 0 {
			t.Error("the third began after both questions")
		}
		if b.answer(t, 1, nil); !<-third {
			t.Error("the third was refused")
		}
	})
}

func TestQuestionOutlivesItsAsker(t *testing.T) {
	onPollBench(t, 1, func(t *testing.T, b *pollBench) {
		ctx, cancel := context.WithCancel(t.Context())
		since := b.begin()
		asker, waiter := b.reader(ctx, since), b.reader(t.Context(), since)
		cancel()
		b.answer(t, 1, nil)
		if !<-asker || !<-waiter || b.Health.Status().Err != nil {
			t.Errorf("%+v", b.Health.Status())
		}
	})
}

func TestPollGivesUpOnAHungQuestion(t *testing.T) {
	onPollBench(t, 1, func(t *testing.T, b *pollBench) {
		since := b.begin()
		b.reader(t.Context(), since)
		if <-b.reader(t.Context(), since) {
			t.Error("confirmed without an answer")
		}
		hung := <-b.questions
		next := b.reader(t.Context(), b.begin())
		if b.answer(t, 1, nil); !<-next {
			t.Error("the hung question kept its place")
		}
		hung <- nil
	})
}

func TestPollFailuresRefuseThenSlowDown(t *testing.T) {
	onPollBench(t, 1, func(t *testing.T, b *pollBench) {
		for i := range 18 {
			since, err := b.begin(), errors.New("no such table")
			if i == 0 {
				err = ErrInconclusive
			}
			asker, waiter := b.reader(t.Context(), since), b.reader(t.Context(), since)
			if b.answer(t, 1, err); <-asker || <-waiter {
				t.Errorf("confirmed after %v", err)
			}
		}
		if <-b.reader(t.Context(), b.begin()) || strings.Count(b.log.String(), "\n") != 1 {
			t.Errorf("logged %s", &b.log)
		}
		time.Sleep(time.Second)
		again := b.reader(t.Context(), b.begin())
		if b.answer(t, 1, nil); !<-again {
			t.Error("no recovery")
		}
	})
}

func TestReadersPayTheAverageWait(t *testing.T) {
	const ms = time.Millisecond
	watch, schema := Poll{Limit: concurrentQuestions}, Poll{Limit: 1}
	var first, later time.Duration
	for range 100 {
		first, later = watch.charge(5*ms, 0), watch.charge(8*ms, 8*ms)
	}
	if (first-3*ms).Abs() > ms/10 || (later-3*ms).Abs() > ms/10 {
		t.Errorf("those who asked paid %v, and those who waited %v, want 3ms each", first, later)
	}
	if stalled, next := watch.charge(time.Second, 0), watch.charge(3*ms, 0); stalled < 900*ms || next > 5*ms {
		t.Errorf("a stall cost its reader %v, and the next one %v", stalled, next)
	}
	if got := schema.charge(8*ms, 8*ms); got != 8*ms {
		t.Errorf("a wait for the only question cost %v", got)
	}
}
