package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func (f *faults) claimSpec(path *field.Path, spec *corev1.PersistentVolumeClaimSpec) {
	modesPath, sizePath := path.Child("accessModes"), path.Child("resources").Key("storage")
	f.require(len(spec.AccessModes) > 0, modesPath, "at least 1 access mode is required")
	sharedModes := []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce}
	for _, mode := range spec.AccessModes {
		oneOf(f, modesPath, mode, append(sharedModes, corev1.ReadWriteOncePod)...)
		f.forbid(slices.Contains(sharedModes, mode) && slices.Contains(spec.AccessModes, corev1.ReadWriteOncePod),
			modesPath, "may not use ReadWriteOncePod with other access modes")
	}
	if size, isSized := spec.Resources.Requests[corev1.ResourceStorage]; f.require(isSized, sizePath, "") {
		f.check(size.Sign() > 0, sizePath, size.String(), "must be greater than zero")
	}
	f.selector(path.Child("selector"), spec.Selector)
	oneOfIfSet(f, path.Child("volumeMode"), spec.VolumeMode, "Block", "Filesystem")
	f.optional(path.Child("storageClassName"), ptr.Deref(spec.StorageClassName, ""), validation.IsDNS1123Subdomain)
	f.optional(path.Child("volumeAttributesClassName"), ptr.Deref(spec.VolumeAttributesClassName, ""), validation.IsDNS1123Subdomain)
	if source := spec.DataSource; source != nil {
		f.dataSource(path.Child("dataSource"), source.APIGroup, source.Kind, source.Name)
	}
	if source := spec.DataSourceRef; source != nil {
		f.dataSource(path.Child("dataSourceRef"), source.APIGroup, source.Kind, source.Name)
	}
	if spec.DataSource != nil && spec.DataSourceRef != nil {
		f.check(same(spec.DataSource, asDataSource(spec.DataSourceRef)), path, "dataSource", "must match dataSourceRef")
	}
}

func (f *faults) dataSource(path *field.Path, group *string, sourceKind, name string) {
	f.require(name != "", path.Child("name"), "")
	f.require(sourceKind != "", path.Child("kind"), "")
	f.optional(path.Child("apiGroup"), ptr.Deref(group, ""), validation.IsDNS1123Subdomain)
	f.check(ptr.Deref(group, "") != "" || sourceKind == "PersistentVolumeClaim", path, sourceKind, "must be 'PersistentVolumeClaim' when there is no apiGroup")
}

func asDataSource(ref *corev1.TypedObjectReference) *corev1.TypedLocalObjectReference {
	return &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
}

// mirrorDataSource fills each of the two fields from the other. The older one is dropped in silence
// unless it names a claim or a snapshot.
func mirrorDataSource(spec *corev1.PersistentVolumeClaimSpec) {
	switch source := spec.DataSource; {
	case source == nil && spec.DataSourceRef != nil:
		spec.DataSource = asDataSource(spec.DataSourceRef)
	case source != nil && spec.DataSourceRef == nil:
		switch ptr.Deref(source.APIGroup, "") + "/" + source.Kind {
		case "/PersistentVolumeClaim", "snapshot.storage.k8s.io/VolumeSnapshot":
			spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
		default:
			spec.DataSource = nil
		}
	}
}
