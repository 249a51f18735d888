package server

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metainternalvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// page is a part of a list.
type page struct {
	meta  metav1.ListMeta
	items []kind.Object
}

func (c *call) list() (reply, error) {
	p, err := c.page()
	if err != nil {
		return reply{}, err
	}
	return c.showPage(p)
}

func (c *call) listOptions() (options metainternal.ListOptions, f filter, err error) {
	if err := c.options(&options); err != nil {
		return options, f, err
	}
	if err := invalidOptions("ListOptions", metainternalvalidation.ValidateListOptions(&options, true)); err != nil {
		return options, f, err
	}
	f, err = c.filter(options)
	return options, f, err
}

func (c *call) page() (page, error) {
	options, f, err := c.listOptions()
	if err != nil {
		return page{}, err
	}
	revision, after, err := c.listStart(options)
	if err != nil {
		return page{}, err
	}
	stored, ok := c.store.At(c.kind.Storage(), revision)
	if !ok {
		return page{}, tooOld(revision)
	}
	p := page{meta: metav1.ListMeta{ResourceVersion: revisionText(revision)}}
	for _, candidate := range stored {
		if store.Position(candidate) <= after {
			continue
		}
		obj, err := f.load(candidate)
		if err != nil {
			return page{}, err
		}
		if obj != nil {
			p.items = append(p.items, obj)
		}
	}
	// A real server answers resourceVersion 0 from its cache, in one piece.
	if options.ResourceVersion != "0" {
		p.cut(options.Limit, f.selects())
	}
	return p, nil
}

// cut ends the page after limit items. A server counts the rest only if no selector applies.
func (p *page) cut(limit int64, selected bool) {
	remaining := int64(len(p.items)) - limit
	if limit <= 0 || remaining <= 0 {
		return
	}
	p.items = p.items[:limit]
	token := p.meta.ResourceVersion + " " + store.Position(p.items[limit-1])
	p.meta.Continue = base64.RawURLEncoding.EncodeToString([]byte(token))
	if !selected {
		p.meta.RemainingItemCount = ptr.To(remaining)
	}
}

// listStart returns the revision to list at, and the position to list after.
func (c *call) listStart(options metainternal.ListOptions) (revision uint64, after string, err error) {
	if options.Continue != "" {
		return readContinue(options)
	}
	if revision, err = parseRevision(options.ResourceVersion); err != nil {
		return 0, "", apierrors.NewBadRequest("invalid resource version: " + err.Error())
	}
	if revision > c.store.Revision() {
		return 0, "", tooNew(revision, c.store.Revision())
	}
	// A paged list that does not say how to match its resourceVersion matches it exactly.
	exactByDefault := options.ResourceVersionMatch == "" && options.Limit > 0
	exact := options.ResourceVersionMatch == metav1.ResourceVersionMatchExact || exactByDefault
	if revision == 0 || !exact {
		revision = cmp.Or(c.asOf(), c.store.Revision())
	}
	return revision, "", nil
}

func readContinue(options metainternal.ListOptions) (revision uint64, after string, err error) {
	if options.ResourceVersion != "" && options.ResourceVersion != "0" {
		return 0, "", apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
	}
	token, err := base64.RawURLEncoding.DecodeString(options.Continue)
	if err == nil {
		var version string
		version, after, _ = strings.Cut(string(token), " ")
		revision, err = strconv.ParseUint(version, 10, 64)
	}
	if err != nil {
		return 0, "", apierrors.NewBadRequest(fmt.Sprintf("invalid continue token: continue key is not valid: %v", err))
	}
	return revision, after, nil
}

func parseRevision(text string) (uint64, error) {
	if text == "" {
		return 0, nil
	}
	return strconv.ParseUint(text, 10, 64)
}

func revisionText(revision uint64) string { return strconv.FormatUint(revision, 10) }

func (c *call) showPage(p page) (reply, error) {
	if c.shape == rows {
		table, err := c.table(p.meta, p.items...)
		return ok(table), err
	}
	items := make([]any, len(p.items))
	for i, obj := range p.items {
		if _, ok := obj.(*unstructured.Unstructured); !ok {
			// The items of a built-in list do not repeat their kind.
			obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		}
		var err error
		if items[i], err = c.shaped(obj); err != nil {
			return reply{}, err
		}
	}
	gvk := c.kind.GVK.GroupVersion().WithKind(c.kind.ListKind)
	if c.shape == metadataOnly {
		gvk = metav1.SchemeGroupVersion.WithKind("PartialObjectMetadataList")
	}
	return ok(map[string]any{
		"apiVersion": gvk.GroupVersion().String(), "kind": gvk.Kind, "metadata": p.meta, "items": items,
	}), nil
}
