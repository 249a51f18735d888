package conformance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// side is one of the two servers, as one story sees it.
type side struct {
	t         *testing.T
	client    *http.Client
	host      string
	namespace string
	bases     object
	// resources comes from the fake for both sides, so that both get the same requests.
	resources map[string]metav1.APIResource
	kept      map[string]object
	symbols   symbols
}

func newSide(t *testing.T, cfg *rest.Config, namespace string) *side {
	client, err := rest.HTTPClientFor(cfg)
	require.NoError(t, err)
	s := &side{
		t: t, client: client, host: strings.TrimSuffix(cfg.Host, "/"), namespace: namespace,
		resources: map[string]metav1.APIResource{}, kept: map[string]object{}, symbols: symbols{},
	}
	require.NoError(t, utiljson.Unmarshal(documents(t, "testdata/objects.yaml")[0], &s.bases))
	return s
}

// learn notes each resource by its name and by VERSION:name.
func (s *side) learn(cfg *rest.Config) {
	_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(cfg).ServerGroupsAndResources()
	require.NoError(s.t, err)
	for _, list := range lists {
		for _, r := range list.APIResources {
			r.Version = list.GroupVersion
			for _, name := range []string{r.Name, path.Base(r.Version) + ":" + r.Name, path.Dir(r.Version) + ":" + r.Name} {
				if _, known := s.resources[name]; !known {
					s.resources[name] = r
				}
			}
		}
	}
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
	return s.roundTrip(verb, location+"?"+query.Encode(), st.Accept, text)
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
	case verb == "create":
		parts[1] = ""
	case parts[2] == "scale":
		head["apiVersion"], head["kind"] = "autoscaling/v1", "Scale"
	}
	if parts[2] == "" {
		head = compose(head, s.bases[r.Name])
	}
	return path.Join(location, r.Name, parts[1], parts[2]), head
}

var reference = regexp.MustCompile(`\$\{(\w+)\.(\w+)\}`)

func (s *side) expand(text string) string {
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		value, ok := s.kept[parts[1]][parts[2]].(string)
		require.True(s.t, ok, "nothing was kept for %s", match)
		return value
	})
	return strings.NewReplacer("$ns", s.namespace, "$big", strings.Repeat("x", 300_000)).Replace(text)
}

func (s *side) roundTrip(verb, location, accept, body string) reply {
	request, err := http.NewRequestWithContext(s.t.Context(), verbs[verb].method, s.host+location, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Content-Type", verbs[verb].contentType)
	request.Header.Set("Accept", cmp.Or(accept, "application/json"))
	response, err := s.client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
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
