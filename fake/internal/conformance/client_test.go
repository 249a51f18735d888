package conformance

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// side is one of the two servers, as one story sees it.
type side struct {
	t   *testing.T
	cfg *rest.Config
	// isFake is false for a real server.
	isFake bool
	// account gives the config of a ServiceAccount in the namespace.
	account func(name string) *rest.Config
	// hook gives the clientConfig of the webhook at a path.
	hook      func(path string) object
	namespace string
	// resources comes from the fake for both sides, so that both get the same requests.
	resources resourceIndex
	kept      map[string]object
	symbols   symbols
}

func newSide(t *testing.T, cfg *rest.Config, namespace string) *side {
	s := &side{
		t: t, cfg: cfg, hook: hookAtURL(t), namespace: namespace,
		resources: maps.Clone(builtinResources()), kept: map[string]object{}, symbols: symbols{},
	}
	s.account = func(name string) *rest.Config { return impersonating(cfg, "system:serviceaccount:"+namespace+":"+name) }
	return s
}

func impersonating(cfg *rest.Config, user string) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Impersonate.UserName = user
	return cfg
}

var verbs = map[string]struct{ method, contentType string }{
	"get":       {http.MethodGet, ""},
	"watch":     {http.MethodGet, ""},
	"create":    {http.MethodPost, "application/json"},
	"update":    {http.MethodPut, "application/json"},
	"edit":      {http.MethodPut, "application/json"},
	"delete":    {http.MethodDelete, "application/json"},
	"apply":     {http.MethodPatch, "application/apply-patch+yaml"},
	"merge":     {http.MethodPatch, "application/merge-patch+json"},
	"json":      {http.MethodPatch, "application/json-patch+json"},
	"strategic": {http.MethodPatch, "application/strategic-merge-patch+json"},
}

// reply is what is compared.
type reply struct {
	Code     int
	Warnings []string
	Body     any
}

func (s *side) send(st step) reply {
	words := append(strings.Fields(s.expand(st.Do)), "")
	verb, target := words[0], words[1]
	require.Contains(s.t, verbs, verb)
	query, err := url.ParseQuery(words[2])
	require.NoError(s.t, err)
	location, base := s.locate(verb, target)
	body := st.Body
	switch verb {
	case "watch":
		query.Set("watch", "true")
		query.Set("timeoutSeconds", "2")
	case "edit":
		body = compose(s.send(step{Do: "get " + target}).Body.(object), body)
	case "create", "update", "apply":
		body = compose(base, body)
	}
	if verbs[verb].method != http.MethodGet && !query.Has("fieldManager") {
		query.Set("fieldManager", cmp.Or(st.By, "m"))
	}
	text := st.Raw
	if body != nil && text == "" {
		data, err := json.Marshal(body)
		require.NoError(s.t, err)
		text = s.expand(string(data))
	}
	return s.roundTrip(s.sender(st), verb, location+"?"+query.Encode(), st.Accept, text)
}

// sender returns the config of whoever sends a step.
func (s *side) sender(st step) *rest.Config {
	cfg := s.cfg
	if st.Account != "" {
		cfg = s.account(st.Account)
	}
	if st.User != "" {
		cfg = impersonating(cfg, s.expand(st.User))
	}
	return cfg
}

// locate returns the path of a target, and the object that a body for it starts from.
func (s *side) locate(verb, target string) (string, object) {
	if strings.HasPrefix(target, "/") {
		return target, object{}
	}
	parts := append(strings.Split(target, "/"), "", "")
	r, known := s.resources[parts[0]]
	require.True(s.t, known, "no resource %s", parts[0])
	location := "/apis/" + r.Version
	if r.Version == "v1" {
		location = "/api/v1"
	}
	if r.Namespaced {
		location += "/namespaces/" + s.namespace
	}
	head := object{"apiVersion": r.Version, "kind": r.Kind, "metadata": object{"name": parts[1]}}
	switch {
	case verb == "create" && parts[2] == "":
		parts[1] = ""
	case parts[2] == "scale":
		head["apiVersion"], head["kind"] = "autoscaling/v1", "Scale"
	}
	if parts[2] == "" {
		head = compose(head, bases()[r.Name])
	}
	return path.Join(location, r.Name, parts[1], parts[2]), head
}

var (
	reference     = regexp.MustCompile(`\$\{(\w+)\.(\w+)\}`)
	hookReference = regexp.MustCompile(`"\$hook/[\w/]+"`)
	bigValue      = strings.Repeat("x", 300_000)
)

func (s *side) expand(text string) string {
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		value, ok := s.kept[parts[1]][parts[2]].(string)
		require.True(s.t, ok, "nothing was kept for %s", match)
		return value
	})
	text = hookReference.ReplaceAllStringFunc(text, func(match string) string {
		data, err := json.Marshal(s.hook(strings.TrimPrefix(strings.Trim(match, `"`), "$hook")))
		require.NoError(s.t, err)
		return string(data)
	})
	return strings.NewReplacer("$ns", s.namespace, "$csr", certificateRequest(), "$big", bigValue).Replace(text)
}

func (s *side) roundTrip(cfg *rest.Config, verb, location, accept, body string) reply {
	client, err := rest.HTTPClientFor(cfg)
	require.NoError(s.t, err)
	ctx, hangUp := context.WithCancel(s.t.Context())
	defer hangUp()
	request, err := http.NewRequestWithContext(ctx, verbs[verb].method, strings.TrimSuffix(cfg.Host, "/")+location, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Content-Type", verbs[verb].contentType)
	request.Header.Set("Accept", cmp.Or(accept, "application/json"))
	response, err := client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	if s.isFake {
		// The fake ends a watch only after it has sent every change so far, so the timeout need not run out.
		hangUp()
	}
	data, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	if verb == "watch" {
		data = []byte("[" + string(bytes.ReplaceAll(bytes.TrimSpace(data), []byte("\n"), []byte(","))) + "]")
	}
	r := reply{Code: response.StatusCode, Warnings: response.Header.Values("Warning")}
	if utiljson.Unmarshal(data, &r.Body) != nil {
		r.Body = string(data)
	}
	return r
}

// certificateRequest is a valid spec.request.
var certificateRequest = sync.OnceValue(func() string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	request, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "web"}}, key)
	utilruntime.Must(err)
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: cert.CertificateRequestBlockType, Bytes: request}))
})
