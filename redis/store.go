package redis

import (
	"context"
	"crypto/rand"
	_ "embed" // for the scripts
	"errors"
	"slices"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/freshsql/freshsql/internal/shared"
)

const (
	// maxMarks bounds a board. Past it a new generation starts.
	maxMarks = 16384
	// A larger value is fetched by a call of its own, with more time.
	maxInline = 256 << 10
)

var (
	//go:embed exchange.lua
	exchangeText string
	//go:embed swap.lua
	swapText string

	exchangeScript = goredis.NewScript(exchangeText)
	swapScript     = goredis.NewScript(swapText)

	errReply = errors.New("redis: unexpected reply")
)

// A store has two clients, so that a write never queues behind a large result.
type store struct {
	boards, entries client
	prefix          string
	boardLife       time.Duration
}

func newStore(s *settings) *store {
	st := &store{boards: client{settings: s}, entries: client{settings: s}, prefix: "freshsql:", boardLife: max(24*time.Hour, s.hotLife)}
	if s.namespace != "" {
		st.prefix += s.namespace + ":"
	}
	return st
}

func (s *store) Exchange(board string, known shared.Version, raise []string) (shared.News, error) {
	var reply []string
	err := s.boards.call(0, func(ctx context.Context, c goredis.UniversalClient) (err error) {
		args := []any{known.Generation, known.Number, rand.Text()[:len(shared.Evidence{}.Generation)], s.boardLife.Milliseconds(), maxMarks}
		for _, mark := range raise {
			args = append(args, mark)
		}
		reply, err = exchangeScript.Run(ctx, c, []string{s.prefix + "board:" + board}, args...).StringSlice()
		return err
	})
	if err != nil {
		return shared.News{}, err
	}
	return parseNews(reply)
}

// parseNews reads pairs of a name and a number. The last is the board's version.
func parseNews(reply []string) (news shared.News, err error) {
	if len(reply) == 0 || len(reply)%2 != 0 {
		return news, errReply
	}
	if len(reply) > 2 {
		news.Marks = make(map[string]uint64, len(reply)/2)
	}
	for pair := range slices.Chunk(reply[:len(reply)-2], 2) {
		if news.Marks[pair[0]], err = strconv.ParseUint(pair[1], 10, 64); err != nil {
			return news, errReply
		}
	}
	news.Generation = reply[len(reply)-2]
	if news.Number, err = strconv.ParseUint(reply[len(reply)-1], 10, 64); err != nil {
		return news, errReply
	}
	return news, nil
}

func (s *store) Swap(key string, old, value []byte, life time.Duration) (*shared.Held, error) {
	key = s.prefix + "result:" + key
	var reply []any
	err := s.entries.call(len(value), func(ctx context.Context, c goredis.UniversalClient) (err error) {
		reply, err = swapScript.Run(ctx, c, []string{key}, shared.Head(old), value, max(life.Milliseconds(), 1), shared.HeadSize-1, maxInline).Slice()
		return err
	})
	if err != nil || len(reply) == 0 {
		return nil, err
	}
	if len(reply) != 3 {
		return nil, errReply
	}
	left, _ := reply[0].(int64)
	size, _ := reply[1].(int64)
	text, _ := reply[2].(string)
	held := &shared.Held{Value: []byte(text), Left: time.Duration(left) * time.Millisecond}
	if size > maxInline {
		err = s.entries.call(int(size), func(ctx context.Context, c goredis.UniversalClient) (err error) {
			if held.Value, err = c.Get(ctx, key).Bytes(); errors.Is(err, goredis.Nil) {
				return nil // it has just expired, and the caller treats an empty value as a miss
			}
			return err
		})
	}
	return held, err
}

func (s *store) Close() error { return errors.Join(s.boards.close(), s.entries.close()) }
