package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/go-chi/chi/v5"

	"certd"
	"certd/internal/nodetest"
)

var loadSpec = sync.OnceValues(func() (*openapi3.T, error) {
	spec, err := openapi3.NewLoader().LoadFromData(certd.OpenAPI)
	if err == nil {
		err = spec.Validate(context.Background())
	}
	return spec, err
})

// A contract is a transport that fails the test when an exchange departs from openapi.yaml.
type contract struct {
	t      testing.TB
	next   http.RoundTripper
	spec   *openapi3.T
	routes chi.Routes
	// succeeded holds the routes that gave a valid reply below 400.
	succeeded sync.Map
}

func holdToContract(s *nodetest.Server) {
	s.T.Helper()
	spec, err := loadSpec()
	if err != nil {
		s.T.Fatalf("openapi.yaml: %v", err)
	}
	s.HTTP.Transport = &contract{t: s.T, next: s.HTTP.Transport, spec: spec, routes: s.Handler.(chi.Routes)}
}

// unchecked returns a client for requests that certd takes although the document does not describe them.
func unchecked(c nodetest.Client) nodetest.Client {
	c.HTTP = &http.Client{Transport: c.HTTP.Transport.(*contract).next}
	return c
}

func documentedPath(pattern string) string { return strings.Replace(pattern, "*", "{path}", 1) }

func (c *contract) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	if fault := c.check(r, response, body); err == nil && fault != nil {
		c.t.Errorf("%s %.100s departs from openapi.yaml: %.600s", r.Method, r.URL.Path, fault.Error())
	}
	return response, err
}

func (c *contract) check(r *http.Request, response *http.Response, body []byte) error {
	matched := chi.NewRouteContext()
	path := documentedPath(c.routes.Find(matched, r.Method, r.URL.EscapedPath()))
	if r.Method == http.MethodOptions || r.Method == http.MethodHead {
		return nil
	}
	if path == "" {
		return checkBody(c.spec.Components.Responses["Problem"].Value.Content, response.Header.Get("Content-Type"), body)
	}
	item := c.spec.Paths.Value(path)
	if item == nil || item.GetOperation(r.Method) == nil {
		return errors.New("the route is not documented")
	}
	operation := item.GetOperation(r.Method)
	documented := operation.Responses.Status(response.StatusCode)
	if documented == nil && response.StatusCode >= 400 {
		documented = operation.Responses.Default()
	}
	if documented == nil {
		return fmt.Errorf("status %d is not documented", response.StatusCode)
	}
	if err := checkBody(documented.Value.Content, response.Header.Get("Content-Type"), body); err != nil {
		return fmt.Errorf("the reply: %w", err)
	}
	if retry := response.StatusCode == 429 || response.StatusCode == 503; retry && response.Header.Get("Retry-After") == "" {
		return errors.New("the reply lacks Retry-After")
	}
	if response.StatusCode >= 400 {
		return nil // tests send bad requests on purpose
	}
	if err := checkRequest(operation, r, matched); err != nil {
		return fmt.Errorf("the request: %w", err)
	}
	c.succeeded.Store(r.Method+" "+path, true)
	return nil
}

func checkRequest(operation *openapi3.Operation, r *http.Request, matched *chi.Context) error {
	input := &openapi3filter.RequestValidationInput{Request: r, PathParams: map[string]string{"path": matched.URLParam("*")},
		Options: &openapi3filter.Options{SkipSettingDefaults: true}}
	for _, name := range matched.URLParams.Keys {
		input.PathParams[name] = matched.URLParam(name)
	}
	for _, parameter := range operation.Parameters {
		if err := openapi3filter.ValidateParameter(r.Context(), input, parameter.Value); err != nil {
			return err
		}
	}
	for name := range r.URL.Query() {
		if operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("the parameter %s is not documented", name)
		}
	}
	if keyless := operation.Security != nil; !keyless && r.Header.Get("Authorization") == "" {
		return errors.New("it was served without a key")
	}

	if r.ContentLength == 0 {
		return nil
	}
	if operation.RequestBody == nil {
		return errors.New("its body is not documented")
	}
	reader, _ := r.GetBody() // a string's cannot fail
	body, _ := io.ReadAll(reader)
	content, kind := operation.RequestBody.Value.Content, r.Header.Get("Content-Type")
	if kind == "" {
		kind = slices.Min(slices.Collect(maps.Keys(content)))
	}
	if kind == "application/x-ndjson" {
		return nil // its lines may be bad on purpose
	}
	return checkBody(content, kind, body)
}

func checkBody(content openapi3.Content, contentType string, body []byte) error {
	if len(content) == 0 && len(body) == 0 {
		return nil
	}
	kind, _, _ := mime.ParseMediaType(contentType)
	media := content[kind]
	if media == nil {
		return fmt.Errorf("the type %q is not documented", contentType)
	}
	values := [][]byte{body}
	if kind == "application/x-ndjson" {
		values = slices.Collect(bytes.Lines(body))
	} else if !strings.HasSuffix(kind, "json") {
		return nil
	}
	for _, data := range values {
		var value any
		if err := json.Unmarshal(data, &value); err != nil {
			return err
		}
		if err := media.Schema.Value.VisitJSON(value); err != nil {
			return fmt.Errorf("%w, in %.300s", err, data)
		}
	}
	return nil
}

func TestContractNoticesAnUndocumentedMember(t *testing.T) {
	t.Parallel()
	spec, err := loadSpec()
	if err != nil {
		t.Fatal(err)
	}
	content := spec.Components.Responses["Healthy"].Value.Content
	for body, valid := range map[string]bool{`{"status":"ok"}`: true, `{"status":"ok","extra":1}`: false, `{}`: false} {
		if err := checkBody(content, "application/json", []byte(body)); (err == nil) != valid {
			t.Errorf("%s: %v", body, err)
		}
	}
}
