package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/spelling"
	"github.com/freshsql/freshsql/internal/units"
)

// settings are what a URL says.
type settings struct {
	url                        string
	options                    goredis.UniversalOptions
	timeout, hotLife, coldLife time.Duration
	namespace, source          string
}

var (
	// knownOptions leave out most of go-redis's, such as those that would read from a replica.
	knownOptions = strings.Fields("addr ca_file cert_file cold_ttl db key_file master_name namespace password skip_verify source timeout ttl username")
	// Braces would send every key to one node of a cluster.
	namespaceForm = regexp.MustCompile(`^[^{}\s]{0,200}$`)
)

// parseURL repeats no part of the URL in its errors, since a typing mistake can put
// the password anywhere.
func parseURL(text string) (*settings, error) {
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" {
		return nil, errors.New("want a URL such as redis://:password@host:6379/0, with each of /?#% in the password escaped")
	}
	query, err := parseQuery(u.RawQuery)
	if err != nil {
		return nil, err
	}
	u.RawQuery = url.Values{"db": query["db"], "skip_verify": query["skip_verify"]}.Encode()
	node, err := goredis.ParseURL(u.String())
	if err != nil {
		return nil, errors.New(dsn.RedactParseError(strings.TrimPrefix(err.Error(), "redis: "), text))
	}
	s := &settings{url: text, timeout: 250 * time.Millisecond, hotLife: 6 * time.Hour, coldLife: 30 * time.Minute,
		namespace: strings.TrimSpace(query.Get("namespace")), source: query.Get("source"),
		options: goredis.UniversalOptions{
			Addrs: []string{node.Addr}, DB: node.DB, TLSConfig: node.TLSConfig, MasterName: query.Get("master_name"),
			Username: cmp.Or(query.Get("username"), node.Username), SentinelUsername: node.Username,
			Password: cmp.Or(query.Get("password"), node.Password), SentinelPassword: node.Password,
		}}
	if !namespaceForm.MatchString(s.namespace) {
		return nil, errors.New("namespace: want a name of up to 200 characters, without spaces or braces")
	}
	for name, d := range map[string]*time.Duration{"timeout": &s.timeout, "ttl": &s.hotLife, "cold_ttl": &s.coldLife} {
		if !query.Has(name) {
			continue
		}
		if *d, err = units.ParseDuration(query.Get(name)); err != nil || *d < time.Millisecond || *d > 3650*24*time.Hour {
			return nil, errors.New(name + ": want a duration from 1ms to 3650d, such as 500ms, 6h or 7d")
		}
	}
	return s, cmp.Or(setAddresses(&s.options, u, query["addr"]), loadCertificates(node.TLSConfig, query))
}

func parseQuery(raw string) (url.Values, error) {
	typed, err := url.ParseQuery(strings.ReplaceAll(raw, "+", "%2B")) // + may be part of a password
	if err != nil {
		return nil, errors.New("the URL's options are malformed: want name=value, with & between them")
	}
	query := url.Values{}
	for name, values := range typed {
		switch name = strings.ToLower(strings.TrimSpace(name)); {
		case !slices.Contains(knownOptions, name):
			return nil, fmt.Errorf("the URL has an unknown option%s; the options are %s", spelling.Hint(name, knownOptions), strings.Join(knownOptions, ", "))
		case slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }):
			return nil, errors.New(name + ": want a value")
		}
		if name != "addr" {
			values = values[len(values)-1:] // the last one counts
		}
		query[name] = values
	}
	return query, nil
}

// setAddresses lists the sentinels or a cluster's nodes. go-redis's parsers for those
// take no comma list, and do not know a sentinel's default port.
func setAddresses(o *goredis.UniversalOptions, u *url.URL, more []string) error {
	if u.Scheme == "unix" {
		if more != nil || o.MasterName != "" {
			return errors.New("addr and master_name have no effect with a unix:// URL")
		}
		return nil
	}
	port := "6379"
	if o.MasterName != "" {
		port = "26379"
	}
	o.Addrs = strings.Split(strings.Join(append([]string{u.Host}, more...), ","), ",")
	for i, addr := range o.Addrs {
		node, err := url.Parse("//" + strings.TrimSpace(addr))
		if err != nil || node.Hostname() == "" || node.Host != strings.TrimSpace(addr) {
			return errors.New("want each address as host or host:port")
		}
		o.Addrs[i] = net.JoinHostPort(node.Hostname(), cmp.Or(node.Port(), port))
	}
	if o.DB != 0 && o.MasterName == "" && len(o.Addrs) > 1 {
		return errors.New("a cluster has only database 0; for Sentinel add master_name")
	}
	return nil
}

// loadCertificates completes config, which is nil without TLS.
func loadCertificates(config *tls.Config, query url.Values) error {
	caFile, certFile, keyFile := query.Get("ca_file"), query.Get("cert_file"), query.Get("key_file")
	if config == nil {
		if caFile+certFile+keyFile != "" {
			return errors.New("ca_file, cert_file and key_file need a rediss:// URL")
		}
		return nil
	}
	config.ServerName = "" // so that each node is checked against its own name
	if caFile != "" {
		text, err := os.ReadFile(caFile)
		if err != nil {
			return fmt.Errorf("ca_file: %w", withoutPath(err))
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return errors.New("ca_file: it holds no PEM certificate")
		}
	}
	if certFile+keyFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, cmp.Or(keyFile, certFile))
		if err != nil {
			return fmt.Errorf("cert_file and key_file: %w", withoutPath(err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

func withoutPath(err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		return failure.Err
	}
	return err
}
