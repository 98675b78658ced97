// Package redis lets servers share results and invalidations through Redis or
// Valkey. Import it for its effect, and give cache_redis a URL:
//
//	import _ "github.com/freshsql/freshsql/redis"
//
//	db, err := sql.Open("freshsql", "postgres://app@db/shop?cache_redis=redis://cache:6379")
package redis

import "github.com/freshsql/freshsql/internal/shared"

func init() { shared.Open = open }

func open(url string) (shared.Remote, error) {
	s, err := parseURL(url)
	if err != nil {
		return shared.Remote{}, err
	}
	return shared.Remote{Store: newStore(s), HotLife: s.hotLife, ColdLife: min(s.coldLife, s.hotLife), Source: s.source}, nil
}
