package fields

// PartialSuffix ends the field manager of ApplyFields. It keeps that call from pruning what Apply wrote
// under the same name, and the reverse.
const PartialSuffix = "-fields"

// SetFinalizerManager owns the sets' finalizers on a parent. Under the controller's own name they would
// look like its hand-written patches, which WithAdopt takes over.
const SetFinalizerManager = "kconverge-set"
