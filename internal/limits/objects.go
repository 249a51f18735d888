package limits

// Objects and records.
const (
	// ObjectBytes bounds a desired object, by an estimate of its JSON size. The API server takes no
	// larger request, and etcd by default stores half as much.
	// See MaxRequestBodyBytes in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/server/config.go
	ObjectBytes = 3 << 20
	// SafeToStoreBytes bounds an object that is recreated larger than it was. A dry run does not
	// ask etcd, whose limit is 1.5 MiB unless it was changed.
	// See DryRunnableStorage.Create in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/dryrun.go
	SafeToStoreBytes = 1 << 20
	// ObjectNesting bounds how deep the maps and lists of a desired object nest.
	ObjectNesting = 200
	// AnnotationBytes is what the API server allows for all of an object's annotations. It bounds
	// a stored record.
	// See TotalAnnotationSizeLimitB in https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/api/validation/objectmeta.go
	AnnotationBytes = 256 << 10
	// RecordBytes bounds a record once unpacked. A 1.5 MiB object of nothing but the shortest
	// list items needs less than half of it.
	RecordBytes = 8 << 20
)

// ManifestBytes bounds one file or stream of manifests, also with its YAML aliases written out.
const ManifestBytes = 64 << 20
