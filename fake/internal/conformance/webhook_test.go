package conformance

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
)

func hookAtService(path string) object {
	return object{"service": object{"namespace": "system", "name": "hooks", "path": path}}
}

// hookAtURL serves the webhooks on loopback, once a story names one.
func hookAtURL(t *testing.T) func(path string) object {
	start := sync.OnceValue(func() *httptest.Server {
		server := httptest.NewTLSServer(hooks())
		t.Cleanup(server.Close)
		return server
	})
	return func(path string) object {
		authority := &pem.Block{Type: cert.CertificateBlockType, Bytes: start().Certificate().Raw}
		return object{"url": start().URL + path, "caBundle": pem.EncodeToMemory(authority)}
	}
}

type (
	request  = admissionv1.AdmissionRequest
	response = admissionv1.AdmissionResponse
)

func hooks() http.Handler {
	mux := http.NewServeMux()
	// Its warning shows the request, which is how the stories compare that.
	mux.Handle("/echo", admitting(func(r *request) response {
		return response{Allowed: true, Warnings: []string{
			fmt.Sprint(r.Operation, " ", r.Kind, " ", r.Resource, " /", r.SubResource, " ", r.Namespace, "/", r.Name),
			fmt.Sprint("asked as ", r.RequestKind, " ", r.RequestResource, " by ", r.UserInfo.Username, r.UserInfo.Groups, " dry run ", *r.DryRun),
			"options " + string(r.Options.Raw), "object " + outline(r.Object), "old " + outline(r.OldObject),
		}}
	}))
	mux.Handle("/deny", admitting(func(r *request) response {
		var result *metav1.Status
		switch r.Name {
		case "invalid":
			result = &metav1.Status{Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: "spec.size is too big"}
		case "forbidden":
			result = &metav1.Status{Code: http.StatusForbidden, Reason: "not today"}
		}
		return response{Result: result}
	}))
	// It appends a letter to an annotation, which shows how often and in which order it was called.
	mux.HandleFunc("/append/{letter}", func(w http.ResponseWriter, in *http.Request) {
		admitting(func(r *request) response {
			before, _ := at(decoded(r.Object), "metadata.annotations.calls").(string)
			return patching(`[{"op": "add", "path": "/metadata/annotations", "value": {"calls": "%s%s"}}]`, before, in.PathValue("letter"))
		})(w, in)
	})
	mux.Handle("/sidecar", admitting(func(*request) response {
		return patching(`[{"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "proxy", "image": "proxy:1"}}]`)
	}))
	mux.Handle("/misfit", admitting(func(*request) response { return patching(`[{"op": "remove", "path": "/absent"}]`) }))
	mux.HandleFunc("/crash", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "out of order", http.StatusBadGateway) })
	mux.HandleFunc("/convert", convert)
	return mux
}

func admitting(decide func(*request) response) http.HandlerFunc {
	return answering(func(review *admissionv1.AdmissionReview) {
		answer := decide(review.Request)
		answer.UID = review.Request.UID
		review.Request, review.Response = nil, &answer
	})
}

func answering[Review any](answer func(*Review)) http.HandlerFunc {
	return func(w http.ResponseWriter, in *http.Request) {
		var review Review
		if err := json.NewDecoder(in.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		answer(&review)
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_ = json.NewEncoder(w).Encode(review) // The story sees a failure.
	}
}

func patching(format string, args ...any) response {
	return response{Allowed: true, Patch: fmt.Appendf(nil, format, args...), PatchType: ptr.To(admissionv1.PatchTypeJSONPatch)}
}

func decoded(raw runtime.RawExtension) (obj object) {
	_ = json.Unmarshal(raw.Raw, &obj) // A request may have no object.
	return obj
}

// outline tells how far the server had got with an object when it called the webhook.
func outline(raw runtime.RawExtension) string {
	obj := decoded(raw)
	var parts []string
	for _, path := range []string{"apiVersion", "metadata.generation", "data", "spec.replicas", "spec.size", "spec.count", "status.replicas"} {
		parts = append(parts, fmt.Sprint(at(obj, path)))
	}
	for _, name := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		parts = append(parts, fmt.Sprint(name, "=", at(obj, "metadata."+name) != nil))
	}
	return strings.Join(parts, " ")
}

// convert renames spec.size of v1 to spec.count of v2, and refuses the number 13.
var convert = answering(func(review *apiextensionsv1.ConversionReview) {
	asked := review.Request
	answer := &apiextensionsv1.ConversionResponse{UID: asked.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	from, to := "size", "count"
	if strings.HasSuffix(asked.DesiredAPIVersion, "/v1") {
		from, to = to, from
	}
	for _, raw := range asked.Objects {
		obj := decoded(raw)
		obj["apiVersion"] = asked.DesiredAPIVersion
		if spec, _ := obj["spec"].(object); spec[from] == 13.0 {
			answer.Result = metav1.Status{Status: metav1.StatusFailure, Message: "13 is unlucky"}
		} else if spec[from] != nil {
			spec[to] = spec[from]
			delete(spec, from)
		}
		data, _ := json.Marshal(obj) // It came from JSON.
		answer.ConvertedObjects = append(answer.ConvertedObjects, runtime.RawExtension{Raw: data})
	}
	review.Request, review.Response = nil, answer
})
