package dsn

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// paramPrefix starts the name of each of the cache's parameters.
const paramPrefix = "cache_"

const spaces = " \t\n\r\v\f"

// A Param is one of the cache's parameters, with quotes and escapes undone.
type Param struct {
	Name  string // in lower case up to the first dot, as in cache_ttl.Sales
	Value string
}

var printableName = regexp.MustCompile("^[\\pL\\pN_$.\"`\\[\\] -]{1,140}$")

// Label returns the name for use in a message, unless it looks like a stray piece of something else.
func (p Param) Label() string {
	if printableName.MatchString(p.Name) {
		return p.Name
	}
	return "a " + paramPrefix + " parameter"
}

// Split removes the cache's parameters from a DSN in URL, key=value, MySQL or
// SQLite form, and returns them in order. The rest is unchanged.
func Split(dsn string) (rest string, params []Param, err error) {
	if isKeywordForm(dsn) {
		return splitKeywords(dsn)
	}
	return splitQuery(dsn)
}

func isCacheParam(name string) bool {
	return len(name) >= len(paramPrefix) && strings.EqualFold(name[:len(paramPrefix)], paramPrefix)
}

func newParam(name, value string) Param {
	base, _, _ := strings.Cut(name, ".")
	return Param{strings.ToLower(base) + name[len(base):], value}
}

// misplaced finds a parameter that would otherwise become part of a database's or a file's name.
var misplaced = regexp.MustCompile(`[&;\s]` + paramPrefix + `[\w.]+=`)

var errSeparator = errors.New("freshsql: a " + paramPrefix + " parameter is out of place: put ? before the first parameter of the DSN, and & before each other")

func splitQuery(dsn string) (rest string, params []Param, err error) {
	base, query := cutQuery(dsn)
	if misplaced.MatchString(base[afterPassword(dsn):]) {
		return "", nil, errSeparator
	}
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if unescaped, err := url.QueryUnescape(name); err == nil {
			name = unescaped
		}
		if name = strings.Trim(name, spaces); !isCacheParam(name) {
			if strings.Contains(pair, "?"+paramPrefix) && !secretName.MatchString(name) {
				return "", nil, errSeparator
			}
			kept = append(kept, pair)
			continue
		}
		param, err := unescape(newParam(name, value))
		if err != nil {
			return "", nil, err
		}
		params = append(params, param)
	}
	switch {
	case params == nil:
		return dsn, nil, nil
	case kept == nil:
		return base, params, nil
	}
	return base + "?" + strings.Join(kept, "&"), params, nil
}

var secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|key`)

func unescape(p Param) (Param, error) {
	undo := url.QueryUnescape
	if urlStart.MatchString(p.Value) {
		undo = url.PathUnescape // in a URL, + is part of a password and not a space
	}
	value, err := undo(p.Value)
	// cache_verify=5% needs no escape.
	if number, ok := strings.CutSuffix(p.Value, "%"); ok && strings.Trim(number, "0123456789.") == "" {
		value, err = p.Value, nil
	}
	if err != nil {
		return Param{}, fmt.Errorf("freshsql: %s: bad %% escape: write %% as %%25", p.Label())
	}
	return Param{p.Name, value}, nil
}

func splitKeywords(dsn string) (rest string, params []Param, err error) {
	text := strings.TrimLeft(dsn, spaces)
	kept := []byte(dsn[:len(dsn)-len(text)])
	end := len(kept) // of the last pair kept, or of the spaces after it if it is the last of all
	for text != "" {
		pair, after, err := nextPair(text)
		if err != nil {
			return "", nil, err
		}
		next := strings.TrimLeft(after, spaces)
		if isCacheParam(pair.Name) {
			params = append(params, newParam(pair.Name, pair.Value))
		} else {
			kept = append(kept, text[:len(text)-len(next)]...)
			if end = len(kept); next != "" {
				end -= len(after) - len(next)
			}
		}
		text = next
	}
	return string(kept[:end]), params, nil
}

// nextPair reads one key=value by libpq's rules. A word with no value is left for the driver to judge.
func nextPair(text string) (pair Param, after string, err error) {
	end := strings.IndexAny(text, spaces+"=")
	if end < 0 {
		end = len(text)
	}
	pair.Name = text[:end]
	after, hasValue := strings.CutPrefix(strings.TrimLeft(text[end:], spaces), "=")
	if !hasValue {
		if isCacheParam(pair.Name) {
			return Param{}, "", errors.New("freshsql: a " + paramPrefix + " word in the DSN has no =value; a value with spaces needs 'single quotes'")
		}
		return pair, text[end:], nil
	}
	pair.Value, after, err = nextValue(strings.TrimLeft(after, spaces))
	return pair, after, err
}

func nextValue(text string) (value, after string, err error) {
	text, quoted := strings.CutPrefix(text, "'")
	var out []byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
		case quoted && c == '\'':
			return string(out), text[i+1:], nil
		case !quoted && strings.IndexByte(spaces, c) >= 0:
			return string(out), text[i:], nil
		}
		out = append(out, text[i])
	}
	if quoted {
		return "", "", errors.New(`freshsql: a quoted value in the DSN does not end; inside quotes, write ' as \'`)
	}
	return string(out), "", nil
}
