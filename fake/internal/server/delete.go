package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

var immortalNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}

// deleteOptions come from the body if there is one, and else from the query.
func (s *Server) deleteOptions(r *Request) (options metav1.DeleteOptions, err error) {
	var data []byte
	if len(r.body) == 0 {
		err = r.options(&options)
	} else if data, err = s.bodyJSON(r); err == nil {
		err = badRequest(json.Unmarshal(data, &options))
	}
	if err != nil {
		return options, err
	}
	return options, invalidOptions("DeleteOptions", metav1validation.ValidateDeleteOptions(&options))
}

func (c *call) deleteOne() (reply, error) {
	options, err := c.deleteOptions(c.Request)
	if err != nil {
		return reply{}, err
	}
	obj, gone, err := c.delete(options)
	if err != nil {
		return reply{}, err
	}
	if !gone || c.kind.Is(kind.ReturnsDeleted) {
		return c.show(http.StatusOK, obj)
	}
	return reply{code: http.StatusOK, value: metav1.Status{
		TypeMeta: metaType("Status"), Status: metav1.StatusSuccess,
		Details: &metav1.StatusDetails{Name: c.Name, Group: c.kind.GVK.Group, Kind: c.kind.Plural, UID: obj.GetUID()},
	}}, nil
}

func (c *call) deleteCollection() (reply, error) {
	options, err := c.deleteOptions(c.Request)
	if err != nil {
		return reply{}, err
	}
	page, err := c.page()
	if err != nil {
		return reply{}, err
	}
	for _, obj := range page.items {
		c.Name = obj.GetName()
		if _, _, err := c.delete(options); err != nil && !apierrors.IsNotFound(err) {
			return reply{}, err
		}
	}
	return c.showPage(page)
}

// delete removes the object that the call names, or marks it if finalizers hold it.
func (c *call) delete(options metav1.DeleteOptions) (obj kind.Object, gone bool, err error) {
	if c.kind.Resource() == kind.Namespaces && slices.Contains(immortalNamespaces, c.Name) {
		return nil, false, apierrors.NewForbidden(kind.Namespaces, c.Name, errors.New("this namespace may not be deleted"))
	}
	if obj, err = c.live(); err != nil {
		return nil, false, err
	}
	if err := c.checkPreconditions(options.Preconditions, obj); err != nil {
		return nil, false, err
	}
	if _, err := c.askMutators(admissionv1.Delete, nil, obj); err != nil {
		return nil, false, err
	}
	if err := c.askValidators(admissionv1.Delete, nil, obj); err != nil {
		return nil, false, err
	}
	if err := c.checkNotRaced(); err != nil {
		return nil, false, err
	}
	marked := markDeleted(c.key(), obj, c.propagation(options, obj))
	if pod, ok := obj.(*corev1.Pod); ok && c.Envtest {
		grantGracePeriod(marked, pod, options.GracePeriodSeconds)
		if !c.held(marked) && !c.DryRun {
			return c.removePod(marked), true, nil
		}
	}
	if c.held(marked) {
		obj, err = c.save(marked)
		return obj, false, err
	}
	if !c.DryRun {
		c.store.Remove(c.key())
		obj.SetResourceVersion(revisionText(c.store.Revision()))
	}
	return obj, true, nil
}

func (c *call) checkPreconditions(want *metav1.Preconditions, obj kind.Object) error {
	var cause error
	switch {
	case want == nil:
		return nil
	case want.UID != nil && *want.UID != obj.GetUID():
		cause = fmt.Errorf("the UID in the precondition (%s) does not match the UID in record (%s). "+
			"The object might have been deleted and then recreated", *want.UID, obj.GetUID())
	case want.ResourceVersion != nil && *want.ResourceVersion != obj.GetResourceVersion():
		cause = fmt.Errorf("the ResourceVersion in the precondition (%s) does not match the ResourceVersion in record (%s). "+
			"The object might have been modified", *want.ResourceVersion, obj.GetResourceVersion())
	default:
		return nil
	}
	return apierrors.NewConflict(schema.GroupResource{Group: c.kind.GVK.Group, Resource: c.kind.GVK.Kind}, c.Name, cause)
}

// propagation returns the policy of a deletion. The options prevail, then the finalizers, then the kind's default.
// See shouldOrphanDependents in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go
func (c *call) propagation(options metav1.DeleteOptions, obj kind.Object) metav1.DeletionPropagation {
	orphan := options.OrphanDependents //nolint:staticcheck // Deprecated, and still obeyed.
	switch {
	case options.PropagationPolicy != nil:
		return *options.PropagationPolicy
	case orphan != nil && *orphan:
		return metav1.DeletePropagationOrphan
	case orphan != nil:
		return metav1.DeletePropagationBackground
	case c.kind.Is(kind.OrphansByDefault) && policyOf(obj) == metav1.DeletePropagationBackground:
		if c.kind.GVK.Kind == "Job" {
			c.warn("child pods are preserved by default when jobs are deleted; " +
				"set propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this warning")
		}
		return metav1.DeletePropagationOrphan
	}
	return policyOf(obj)
}

var policyFinalizers = map[metav1.DeletionPropagation]string{
	metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
	metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
}

// policyOf returns the policy that the finalizers of obj ask for.
func policyOf(obj kind.Object) metav1.DeletionPropagation {
	for policy, finalizer := range policyFinalizers {
		if slices.Contains(obj.GetFinalizers(), finalizer) {
			return policy
		}
	}
	return metav1.DeletePropagationBackground
}

// markDeleted returns a terminating copy of obj, with the finalizer that the policy needs.
func markDeleted(key store.Key, obj kind.Object, policy metav1.DeletionPropagation) kind.Object {
	obj = kind.Copy(obj)
	if current := policyOf(obj); current != policy {
		dropFinalizer(obj, policyFinalizers[current])
		if finalizer, ok := policyFinalizers[policy]; ok {
			obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
		}
	}
	if obj.GetDeletionTimestamp() != nil {
		return obj
	}
	obj.SetDeletionTimestamp(ptr.To(metav1.Now().Rfc3339Copy()))
	switch key.Resource {
	case kind.Namespaces:
		obj.(*corev1.Namespace).Status.Phase = corev1.NamespaceTerminating
	case kind.Definitions:
		markTerminating(obj.(*definition))
	default:
		obj.SetDeletionGracePeriodSeconds(ptr.To[int64](0))
		if generation := obj.GetGeneration(); generation > 0 {
			obj.SetGeneration(generation + 1)
		}
	}
	return obj
}

func dropFinalizer(obj kind.Object, name string) {
	kept := slices.DeleteFunc(obj.GetFinalizers(), func(finalizer string) bool { return finalizer == name })
	if len(kept) == 0 {
		kept = nil
	}
	obj.SetFinalizers(kept)
}
