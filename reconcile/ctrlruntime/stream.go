package ctrlruntime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	kjson "sigs.k8s.io/json"
)

// stream lists and watches the labelled objects of one scope. The dynamic client would parse each
// event several times over, and hold a whole list in memory before any of it could be made compact.
type stream struct {
	client   rest.Interface
	scope    scope
	selector string
	siblings siblings
}

func (s *stream) request(opts metav1.ListOptions) *rest.Request {
	resource, root := s.scope.resource, "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	opts.LabelSelector = s.selector
	return s.client.Get().AbsPath(root, resource.Group, resource.Version).
		NamespaceIfScoped(s.scope.namespace, s.scope.namespace != "").Resource(resource.Resource).
		SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", runtime.ContentTypeJSON)
}

func (s *stream) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	body, err := s.request(opts).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	list, err := s.readList(kjson.NewDecoderCaseSensitivePreserveInts(body))
	if err != nil {
		return nil, fmt.Errorf("reading the list: %w", err)
	}
	return list, nil
}

// readList fails on a list that is cut short, since an object that an informer lacks counts as absent.
func (s *stream) readList(from kjson.Decoder) (*metav1.List, error) {
	list := &metav1.List{}
	readItem := func() error {
		var item map[string]any
		err := from.Decode(&item)
		if err == nil {
			list.Items = append(list.Items, runtime.RawExtension{Object: s.siblings.compact(item, false)})
		}
		return err
	}
	err := readEach(from, '{', func() error {
		switch key, err := from.Token(); {
		case err != nil:
			return err
		case key == "apiVersion":
			return from.Decode(&list.APIVersion)
		case key == "kind":
			return from.Decode(&list.Kind)
		case key == "metadata":
			return from.Decode(&list.ListMeta)
		case key == "items":
			return readEach(from, '[', readItem)
		default:
			return from.Decode(new(any))
		}
	})
	if err != nil {
		return nil, err
	}
	if list.Kind == "" {
		return nil, errors.New("it has no kind")
	}
	// The items of a built-in kind do not state it.
	for _, item := range list.Items {
		if obj := item.Object.(*compactObject); obj.Kind == "" {
			obj.TypeMeta = metav1.TypeMeta{APIVersion: list.APIVersion, Kind: strings.TrimSuffix(list.Kind, "List")}
		}
	}
	return list, nil
}

// readEach calls read for each element of an object or an array. A null has none.
func readEach(from kjson.Decoder, opening json.Delim, read func() error) error {
	token, err := from.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("found a %T in place of %q", token, opening)
	}
	for from.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = from.Token()
	return err
}

// watch behaves as [rest.Request.Watch] does: it has no rate limit, and a lost connection only ends it.
func (s *stream) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opts.Watch = true
	body, err := s.request(opts).Throttle(nil).Stream(ctx)
	if utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) {
		return watch.NewEmptyWatch(), nil
	}
	if err != nil {
		return nil, err
	}
	from := events{body: body, decoder: kjson.NewDecoderCaseSensitivePreserveInts(body), siblings: &s.siblings}
	return watch.NewStreamWatcher(from, apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}

// events is the watch.Decoder of a stream.
type events struct {
	body     io.Closer
	decoder  kjson.Decoder
	siblings *siblings
}

func (e events) Close() { _ = e.body.Close() }

func (e events) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object map[string]any  `json:"object"`
	}
	if err := e.decoder.Decode(&event); err != nil {
		return "", nil, err
	}
	switch event.Type {
	case watch.Added, watch.Modified, watch.Deleted:
		return event.Type, e.siblings.compact(event.Object, event.Type == watch.Deleted), nil
	case watch.Bookmark:
		// An annotation marks the end of a streamed list.
		bookmark := e.siblings.compact(event.Object, true)
		bookmark.Annotations = bookmark.expand().GetAnnotations()
		return event.Type, bookmark, nil
	case watch.Error:
		status := &metav1.Status{}
		return event.Type, status, runtime.DefaultUnstructuredConverter.FromUnstructured(event.Object, status)
	default:
		return "", nil, fmt.Errorf("an event has the unknown type %q", event.Type)
	}
}
