// By default a module's id is a hash of its absolute path, and the bundle would differ from one checkout to the next.
module.exports = { optimization: { moduleIds: 'natural', chunkIds: 'natural' } };
