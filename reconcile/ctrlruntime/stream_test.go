package ctrlruntime

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// cannedServer answers every request alike, with no socket.
type cannedServer struct {
	code int
	body string
	err  error
	urls []string
}

func (s *cannedServer) RoundTrip(r *http.Request) (*http.Response, error) {
	s.urls = append(s.urls, r.URL.String())
	if s.err != nil {
		return nil, s.err
	}
	return &http.Response{StatusCode: s.code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(s.body))}, nil
}

// clients returns a stream, and the dynamic client that it must agree with.
func (s *cannedServer) clients(t *testing.T) (*stream, dynamic.ResourceInterface) {
	cfg, in := &rest.Config{Host: "127.0.0.1", QPS: -1, Transport: s}, scope{resource: corev1.SchemeGroupVersion.WithResource("pods"), namespace: "n"}
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(cfg))
	require.NoError(t, err)
	return &stream{client: client, scope: in, selector: "a=b"}, dynamic.NewForConfigOrDie(cfg).Resource(in.resource).Namespace(in.namespace)
}

const (
	builtInList = `{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"7","continue":"c"},` +
		`"items":[{"metadata":{"uid":"1"},"spec":{"a":9007199254740993,"b":1.5,"c":null}},{"metadata":{"uid":"2"},"spec":{"a":1}}]}`
	customList = `{"apiVersion":"a.example/v1","items":[{"apiVersion":"a.example/v1","kind":"Wish","metadata":{"uid":"1"}}],` +
		`"kind":"Wishes","metadata":{"resourceVersion":"7"}}`
	podEvent = `"object":{"apiVersion":"v1","kind":"Pod","metadata":{"uid":"1"},"spec":{"a":9007199254740993,"b":1.5}}}` + "\n"
)

func TestAStreamListsAsTheDynamicClientDoes(t *testing.T) {
	for _, body := range []string{builtInList, customList, `{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"7"},"items":null}`} {
		server := &cannedServer{code: http.StatusOK, body: body}
		ours, theirs := server.clients(t)
		want, err := theirs.List(t.Context(), metav1.ListOptions{LabelSelector: "a=b", Limit: 500, ResourceVersion: "0"})
		require.NoError(t, err)
		got, err := ours.list(t.Context(), metav1.ListOptions{Limit: 500, ResourceVersion: "0"})
		require.NoError(t, err)
		list := got.(*metav1.List)
		assert.Equal(t, metav1.ListMeta{ResourceVersion: want.GetResourceVersion(), Continue: want.GetContinue()}, list.ListMeta)
		require.Len(t, list.Items, len(want.Items))
		for i, item := range list.Items {
			assert.Equal(t, &want.Items[i], item.Object.(*compactObject).expand())
		}
		assert.Equal(t, server.urls[0], server.urls[1])
	}
}

func TestABrokenListIsAnError(t *testing.T) {
	bodies := []string{"null", "{}", "[]", "<html>", `{"metadata":{"resourceVersion":"7"},"items":{}}`}
	for length := range len(builtInList) {
		bodies = append(bodies, builtInList[:length])
	}
	for _, body := range bodies {
		ours, _ := (&cannedServer{code: http.StatusOK, body: body}).clients(t)
		_, err := ours.list(t.Context(), metav1.ListOptions{})
		assert.Error(t, err, body)
	}
}

func TestAStreamWatchesAsTheDynamicClientDoes(t *testing.T) {
	const expired = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}`
	// drain has an error as its reason and code, since its words are the decoder's own.
	drain := func(w watch.Interface, err error) (seen []any) {
		if err != nil {
			return []any{apierrors.ReasonForError(err)}
		}
		for event := range w.ResultChan() {
			switch obj := event.Object.(type) {
			case *metav1.Status:
				seen = append(seen, event.Type, obj.Reason, obj.Code)
			case *compactObject:
				seen = append(seen, event.Type, obj.expand())
			default:
				seen = append(seen, event.Type, obj)
			}
		}
		return seen
	}
	for name, server := range map[string]*cannedServer{
		"events":       {code: http.StatusOK, body: `{"type":"ADDED",` + podEvent + `{"type":"BOOKMARK",` + podEvent + `{"type":"MODIFIED",` + podEvent + `{"type":"DELETED",` + podEvent},
		"cut short":    {code: http.StatusOK, body: `{"type":"ADDED",` + podEvent + `{"type":"DELETED",` + podEvent[:30]},
		"expired":      {code: http.StatusOK, body: `{"type":"ERROR","object":` + expired + `}`},
		"unknown type": {code: http.StatusOK, body: `{"type":"LOST",` + podEvent},
		"no JSON":      {code: http.StatusOK, body: `<html>`},
		"forbidden":    {code: http.StatusForbidden, body: `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Forbidden","code":403}`},
		"no such kind": {code: http.StatusNotFound, body: "404 page not found"},
	} {
		ours, theirs := server.clients(t)
		want := drain(theirs.Watch(t.Context(), metav1.ListOptions{LabelSelector: "a=b", ResourceVersion: "7"}))
		require.NotEmpty(t, want, name)
		assert.Equal(t, want, drain(ours.watch(t.Context(), metav1.ListOptions{ResourceVersion: "7"})), name)
		assert.Equal(t, server.urls[0], server.urls[1], name)
	}

	ours, _ := (&cannedServer{err: io.EOF}).clients(t)
	assert.Empty(t, drain(ours.watch(t.Context(), metav1.ListOptions{})), "a lost connection only ends it")
}

// A newer client-go asks for its list as a watch, and waits for this bookmark.
func TestTheEndOfAStreamedListIsSeen(t *testing.T) {
	ours, _ := (&cannedServer{code: http.StatusOK, body: `{"type":"BOOKMARK","object":{"apiVersion":"v1","kind":"Pod",` +
		`"metadata":{"resourceVersion":"7","annotations":{"k8s.io/initial-events-end":"true"}}}}`}).clients(t)
	w, err := ours.watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer w.Stop()
	bookmark := (<-w.ResultChan()).Object.(metav1.Object)
	assert.Equal(t, "7", bookmark.GetResourceVersion())
	assert.Equal(t, "true", bookmark.GetAnnotations()[metav1.InitialEventsAnnotationKey])
}
