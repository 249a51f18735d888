// Package reconcile makes live Kubernetes objects match desired ones.
//
// Make one [Applier] for your controller and keep it. Use [NewForConfig], or package ctrlruntime if
// you have a controller-runtime manager or client. Then call the method that fits what you own:
//
//   - A whole object: [Applier.Apply] and [Applier.Delete].
//   - Several objects that are ordered, waited for and pruned together: [Applier.ApplySet] and
//     [Applier.DeleteSet].
//   - An object's status: [Applier.ApplyStatus].
//   - A few fields of someone else's object: [Applier.ApplyFields] and [Applier.ReleaseFields].
//
// Each call reads the live object, writes only what differs, and says in its result what it did and
// why. With a [Cache], finding that nothing differs costs no request. No call waits: if there is more
// to do later, the result has a RequeueAfter. [WithDryRun] makes any call store nothing.
//
// A write is a server-side apply, a three-way merge or a full update. Annotations on the desired
// object, called directives, steer that choice; package annotations describes them. Package fake is an
// in-memory API server on which to test a controller.
//
// controller-runtime also has packages named reconcile and fake. The examples import ours as
// kreconcile and kfake wherever the two meet.
//
// The manual in the repository's docs directory gives the rules. The sections below add the details that
// hold for every call.
//
// # Desired objects
//
// A desired object may come from kubectl get -o yaml. What a manifest cannot ask for is left out: the
// status, the server's metadata, kconverge's own annotations and label, kubectl's last-applied annotation,
// a Deployment's revision, and the generated selector and labels of a Job. A Secret's stringData is moved
// into data.
//
// A null is unset, with these exceptions:
//
//   - Where a custom resource's schema is nullable or free-form, it is the value null.
//   - In a label selector it is a terminal error. No schema marks a selector, so that is matchLabels, or a
//     map of strings whose own name or whose parent's name ends in selector or selectors.
//   - In another map of scalars the key is left out, with a warning. That includes nodeSelector, in which
//     charts use null to remove their default.
//   - In a list of strings it is "". In a list with keys it is a terminal error, because it lacks its key.
//
// A list with keys merges by them, and the manifest's items keep the manifest's order. An empty key field
// that has a default counts as unset, so a port with the protocol "" is the TCP port. An atomic list, such
// as args, keeps repeated items. A json.Number is a number, or a string where the schema has a string.
//
// Before a field is called unknown, the server is asked, since its schema may be newer than client-go's.
//
// # Dropped fields
//
// A dropped list item or struct goes whole, with its defaults. A map loses only your keys. A dropped field
// stays, with a warning, in these cases:
//
//   - Another manager owns it too. Its record counts, and names a field until that manager drops it. A key
//     that it applied as stringData counts as owned under data.
//   - The server accepts the write and keeps the field, as it does a nodePort.
//   - You have changed the API version, the field has another path in the new one, and that path cannot be
//     found. To find it, the object is read in the earlier version, which must still be served. If another
//     manager's fields have moved too, only those of yours are found that have one value in both versions.
//     Without managedFields the earlier version is not known, and there is no warning.
//
// An update does not restore every default, so kconverge does. A dropped ipFamilyPolicy returns to what a
// new Service would get. If you leave a NetworkPolicy's policyTypes out, it follows when you add the first
// egress rule or drop the last, unless another manager owns it. Under ssa and merge, one that already
// disagrees with the rules only gets a warning, since correcting it could block traffic.
//
// A server without server-side apply keeps no managedFields, so a default cannot be told from another
// writer's field. There a dropped built-in struct that has defaults, such as a probe, goes whole. Of any
// other struct, the fields that you did not apply stay.
//
// # Schemas and CRDs that change
//
// Built-in kinds use client-go's compiled schema, and custom resources the server's OpenAPI. The Applier
// remembers both that and discovery. It asks again before a write that removes something from a custom
// resource, so it notices new list keys, a new scale subresource or another scope.
//
// Without a schema, a null is always unset, a struct that you drop under merge leaves its defaults behind,
// and only managedFields show which lists have keys. If they do not show it and a merge would drop a live
// item, the call fails if the server has refused OpenAPI. With [New] and no Options.OpenAPI, the list is
// replaced whole, with a warning.
//
// The replica field of a custom resource is found in its CRD, or in the managedFields entry of a write to
// /scale. If neither can be read, spec.replicas is kept, and a write that removes another integer from the
// spec gets a warning. It is refused if the object has no spec.replicas.
//
// When a CRD loses a version, managedFields entries in that version make every server-side apply fail. The
// next write repairs them.
//
// # Webhooks
//
// If only your own values differ and the Applier has not seen the manifest change, it first sends a dry
// run, and writes only if that changes more than a label or an annotation that a webhook stamps. A webhook
// that puts a new value anywhere else on every write can cause one write after each restart.
//
// A webhook may set an immutable field on create alone. So before a recreate, up to five copies under
// other names are created as dry runs. A field is left as it is if the copies have its live value, if they
// differ from each other, or if the webhook sets it whatever it is sent. In the last two cases a change of
// yours in that field cannot be seen, so there is a warning: delete the object yourself to apply one.
//
// If a copy is refused for its name, the object is not recreated. The copies do not show a webhook that
// skips dry runs, acts on one exact name, or adds the date to your value. Ignore such a field, or the
// object is recreated after each restart.
//
// # Secrets
//
// In an error about a Secret its values read ***, whether they were plain, quoted, in base64 or a list of
// bytes. A part or a hash of a value that a webhook reports is not masked. Admission may quote a newer
// value than the one that was read, so the Secret is read again after such a refusal, and if that fails the
// server's message is withheld. client-go itself logs request bodies from verbosity 8 on.
package reconcile
