// Package fields works with sets of paths: an object's, a manager's, and the stored record.
//
// # The stored format of the record
//
// The record is one annotation with the paths that a manager has applied, and none of their values. A merge and a
// replace write it. An object that only server-side apply has written has none, unless its manifest has an empty
// list of type set or map, which managedFields cannot show. Once there is a record, every write keeps it current.
//
// Its key is kconverge/NAME-HASH. NAME is the field manager with "-" for each character outside A-Za-z0-9._-,
// without leading punctuation and cut to 50 characters, or "manager" if nothing is left. HASH is the first 12 hex
// digits of the manager's SHA-256.
//
// Its value is "1:", and then the standard base64 of a zlib stream that holds the paths as the FieldsV1 JSON of
// managedFields. An empty list of type set or map has the one item i:0 there.
//
// If our record is damaged or from a later release, all writes to the object stop until someone removes it.
// Another manager's record that cannot be read is left alone, and protects nothing.
package fields
