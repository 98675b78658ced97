package shared

import (
	"errors"
	"time"
)

// A Store is the shared tier's memory. It may lose any key at any time. Calls may
// overlap, and each gives up by itself after a short time. No error shows a password.
type Store interface {
	// Exchange raises marks on a board, and returns those that others raised after
	// known. A board that was lost, or may have gone back in time, starts a new
	// generation. Exchange still works after Close, for a write that ends late.
	Exchange(board string, known Version, raise []string) (News, error)
	// Swap stores value for the given time, if the key is missing or its value
	// starts with the same HeadSize bytes as old. An empty value deletes the key.
	// If another value is in the way, Swap returns that.
	Swap(key string, old, value []byte, life time.Duration) (*Held, error)
	Close() error
}

// A Version is one state of a board. Numbers compare only within a generation.
type Version struct {
	Generation string
	Number     uint64
}

// News is a board's answer.
type News struct {
	// Version is the board's after the call, and so that of the marks just raised.
	Version
	// Marks holds the number at which each was last raised, as it was before the call.
	Marks map[string]uint64
}

// Held is a stored value, and the time that it has left.
type Held struct {
	Value []byte
	Left  time.Duration
}

// A Remote is a Store and the settings from its URL.
type Remote struct {
	Store
	// HotLife and ColdLife bound how long results are kept.
	HotLife, ColdLife time.Duration
	// Source is the user's name for a database that cannot be identified, or "".
	Source string
}

// Open returns the store at a URL, without connecting. Package redis sets it when
// it is initialised.
var Open = func(string) (Remote, error) {
	return Remote{}, errors.New(`add import _ "github.com/freshsql/freshsql/redis" to the program`)
}
