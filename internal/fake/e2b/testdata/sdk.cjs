// Drives the fake with the official SDK. The quirks are those of the real envd.
const assert = require('node:assert/strict')
const { Sandbox } = require('e2b')

async function controlPlane(box, metadata) {
  const other = await Sandbox.create()
  const pages = Sandbox.list({ limit: 1 })
  const ids = []
  while (pages.hasNext) ids.push(...(await pages.nextItems()).map((item) => item.sandboxId))
  assert.deepEqual(ids, [other.sandboxId, box.sandboxId])
  const found = await Sandbox.list({ query: { metadata } }).nextItems()
  assert.deepEqual(found.map((item) => item.metadata), [metadata])
  assert.equal(await Sandbox.kill(other.sandboxId), true)
  assert.equal(await Sandbox.kill(other.sandboxId), false)

  await box.setTimeout(10 * 3600_000)
  const info = await box.getInfo()
  assert.ok(info.endAt - info.startedAt < 3601_000, 'the lease is clamped')

  assert.equal(await box.pause(), true)
  assert.equal(await box.pause(), false)
  assert.equal((await box.getInfo()).state, 'paused')
  await assert.rejects(box.setTimeout(60_000), /not found/i)
  assert.equal(await box.isRunning(), false)
  await Sandbox.connect(box.sandboxId)
  assert.equal(await box.isRunning(), true)
}

async function filesAndCommands({ files, commands }) {
  await files.write('dir/a b.txt', 'héllo')
  assert.equal(await files.read('~/dir/a b.txt'), 'héllo')
  await assert.rejects(files.read('missing'), /does not exist/)
  const result = await commands.run('cat "a b.txt"; printf " $A $B"', { cwd: 'dir', envs: { B: 'call' } })
  assert.deepEqual([result.stdout, result.exitCode], ['héllo sandbox call', 0])
  await assert.rejects(commands.run('echo no >&2; exit 7'), (e) => e.exitCode === 7 && e.stderr.endsWith('no\n'))
  await assert.rejects(commands.run('true', { cwd: 'missing' }), { name: 'InvalidArgumentError' })

  const cat = await commands.run('cat', { background: true, stdin: true })
  assert.deepEqual((await commands.list()).map((p) => p.pid), [cat.pid])
  await commands.sendStdin(cat.pid, 'typed')
  await commands.closeStdin(cat.pid)
  assert.equal((await cat.wait()).stdout, 'typed')
}

async function quirks({ commands }) {
  const until = (file) => `until [ -e ${file} ]; do sleep 0.02; done`

  // A process outlives its stream, and what it printed earlier is not kept.
  let onStdout
  const printed = new Promise((resolve) => (onStdout = resolve))
  const first = await commands.run(`echo early; ${until('go')}; echo late`, { background: true, onStdout })
  await printed
  await first.disconnect()
  const again = await commands.connect(first.pid)
  await commands.run('touch go')
  assert.equal((await again.wait()).stdout, 'late\n')

  // Afterwards there is the exit status and no output.
  const after = await (await commands.connect(first.pid)).wait()
  assert.deepEqual([after.stdout, after.exitCode], ['', 0])

  // The end waits for a child that holds the pipe.
  assert.equal((await commands.run('(sleep 0.3; echo child) &')).stdout, 'child\n')

  // A kill reaches the one process, and not its children.
  const parent = await commands.run(`(touch forked; ${until('killed')}; touch survived) & wait`, { background: true })
  await commands.run(until('forked'))
  assert.equal(await commands.kill(parent.pid), true)
  await assert.rejects(parent.wait(), { exitCode: -1 })
  assert.equal(await commands.kill(parent.pid), false)
  await commands.run(`touch killed; ${until('survived')}`)
}

async function main() {
  const metadata = { run: 'a/b c', o: '1' }
  const box = await Sandbox.create({ metadata, envs: { A: 'sandbox', B: 'sandbox' } })
  await controlPlane(box, metadata)
  await filesAndCommands(box)
  await quirks(box)
  await box.kill()
}

main().catch((error) => {
  console.error(error)
  process.exit(1)
})
