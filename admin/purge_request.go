package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// A purgeRequest says what to purge.
type purgeRequest struct {
	All    bool     `json:"all,omitempty"`
	Tables []string `json:"tables,omitempty"`
	// unquoted is set for a table's button on the page, which sends the name as Stats spells it.
	unquoted bool
}

func readPurgeRequest(r *http.Request) (request purgeRequest, err error) {
	if request, err = decodePurgeRequest(r); err != nil {
		return purgeRequest{}, err
	}
	switch {
	case request.All && len(request.Tables) > 0:
		return purgeRequest{}, errors.New("the request has both all and a table")
	case !request.All && len(request.Tables) == 0:
		return purgeRequest{}, errors.New("the request names no table")
	case slices.ContainsFunc(request.Tables, func(name string) bool { return strings.TrimSpace(name) == "" }):
		return purgeRequest{}, errors.New("the name is empty: type that of a table or view")
	}
	return request, nil
}

// decodePurgeRequest tells JSON from a form by the body, not by Content-Type:
// curl -d labels JSON as a form.
func decodePurgeRequest(r *http.Request) (purgeRequest, error) {
	if err := readMultipart(r); err != nil {
		return purgeRequest{}, err
	}
	if len(r.PostForm) > 0 { // multipart, or middleware has already parsed the form
		return parseForm(r.PostForm)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return purgeRequest{}, err
	}
	switch body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); {
	case len(body) == 0:
		return parseForm(r.URL.Query())
	case body[0] == '{':
		return parseJSON(body)
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return purgeRequest{}, err
	}
	return parseForm(form)
}

func readMultipart(r *http.Request) error {
	if !strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "multipart/form-data") {
		return nil
	}
	return r.ParseMultipartForm(maxBody)
}

func parseForm(form url.Values) (request purgeRequest, _ error) {
	if form.Has("listed") {
		return purgeRequest{Tables: form["listed"][:1], unquoted: true}, nil
	}
	for _, list := range slices.Concat(form["table"], form["tables"]) {
		request.Tables = append(request.Tables, namesOf(list)...)
	}
	switch all := strings.ToLower(strings.TrimSpace(strings.Join(form["all"], ","))); all {
	case "true", "1", "yes", "on":
		request.All = true
	case "", "false", "0", "no", "off":
	default:
		return purgeRequest{}, fmt.Errorf("all is %.40q, not true or false", all)
	}
	return request, nil
}

// namesOf forgives a spare comma, but leaves a blank list one blank name.
func namesOf(list string) []string {
	names := parser.SplitList(list)
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "" }); len(names) == 0 {
		return []string{""}
	}
	return names
}

func parseJSON(body []byte) (purgeRequest, error) {
	var fields struct {
		All           bool
		Table, Tables nameList
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&fields); err != nil {
		return purgeRequest{}, fmt.Errorf("bad JSON: %w", err)
	}
	if decoder.InputOffset() < int64(len(body)) {
		return purgeRequest{}, errors.New("bad JSON: text follows the object")
	}
	return purgeRequest{All: fields.All, Tables: append(fields.Table, fields.Tables...)}, nil
}

// A nameList is a JSON array of names, or one string with commas between them.
type nameList []string

func (n *nameList) UnmarshalJSON(text []byte) error {
	var list string
	if text[0] != '"' || json.Unmarshal(text, &list) != nil {
		return json.Unmarshal(text, (*[]string)(n))
	}
	*n = namesOf(list)
	return nil
}
