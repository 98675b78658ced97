package redis

import (
	"fmt"
	"strings"
	"testing"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"redis://r":                                   "[r:6379] 0 : : ",
		"redis://u:p%40+x@r:1/2":                      "[r:1] 2 u:p@+x u:p@+x ",
		"redis://[::1]/?DB=3":                         "[[::1]:6379] 3 : : ",
		"redis://a:1,b:2?addr=c,d:4":                  "[a:1 b:2 c:6379 d:4] 0 : : ",
		"redis://:s@a/1?master_name=m&password=a+b":   "[a:26379] 1 :a+b :s m",
		"unix://:p@/run/r.sock?db=1&ttl=7d&source=dw": "[/run/r.sock] 1 :p :p ",
		"unix:///run/redis.sock":                      "[/run/redis.sock] 0 : : ",
		"rediss://host:6380":                          "[host:6380] 0 : : ",
		"redis://:p@s1:26379?master_name=main&addr=s2:26379&username=u": "[s1:26379 s2:26379] 0 u:p :p main",
	} {
		s, err := parseURL(url)
		if err != nil {
			t.Errorf("%s: %v", url, err)
			continue
		}
		c := s.options
		if got := fmt.Sprintf("%v %d %s:%s %s:%s %s", c.Addrs, c.DB, c.Username, c.Password, c.SentinelUsername, c.SentinelPassword, c.MasterName); got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
}

func TestBadURLs(t *testing.T) {
	for url, want := range map[string]string{
		"redis://:hunter2@r:port":          "want a URL",
		"redis://:1#hunter2@r":             "want a URL",
		"redis://u:1/hunter2@r":            "invalid database number",
		"redis://u:1?hunter2@r":            "unknown option",
		"redis://r?namespce=hunter2":       "namespace?",
		"redis://r?a=hunter2;b":            "malformed",
		"redis://r?timeout=hunter2":        "timeout: want a duration",
		"redis://r?ttl=0":                  "ttl: want a duration",
		"redis://r?namespace={hunter2}":    "without spaces or braces",
		"redis://r?addr=:hunter2@b":        "each address",
		"redis://a/1?addr=b":               "only database 0",
		"redis://r?skip_verify=true":       "unexpected option: skip_verify",
		"redis://r?ca_file=hunter2":        "need a rediss://",
		"redis://u:1/a/hunter2@r":          "invalid URL path",
		"redis://r?db=hunter2":             "invalid database number",
		"redis://r?source=":                "source: want a value",
		"redis://r?read_only=true":         "unknown option",
		"rediss://r?ca_file=hunter2":       "ca_file: no such file",
		"rediss://r?ca_file=url.go":        "no PEM",
		"rediss://r?cert_file=hunter2":     "key_file: no such file",
		"unix:///r.sock?master_name=other": "no effect",
	} {
		if _, err := parseURL(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", url, err, want)
		}
	}
}
