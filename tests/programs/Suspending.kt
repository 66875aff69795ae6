@file:JvmName("Suspending")

import java.util.concurrent.atomic.AtomicLong
import kotlin.coroutines.suspendCoroutine
import kotlinx.coroutines.*
import kotlinx.coroutines.channels.Channel

/*
 * Each line of input is a scene and a number, and is answered with "done" and three numbers.
 *
 *   queries N   N coroutines wait 30 ms and 10 ms in turn; gives the nanoseconds that each kind took
 *   crowd N     N coroutines wait for about a second, all at once; gives the nanoseconds
 *   abandon N   N coroutines and sequences that nobody can resume are collected as garbage
 *   volley N    two coroutines on one thread pass N messages; gives the thread's CPU time
 */

val slowNs = AtomicLong()
val fastNs = AtomicLong()
val crowdNs = AtomicLong()

inline fun AtomicLong.time(block: () -> Unit) {
    val start = System.nanoTime()
    block()
    addAndGet(System.nanoTime() - start)
}

suspend fun slowQuery() {
    slowNs.time { delay(30) }
}

/** Its only suspension is its last call, so it has no continuation. */
suspend fun fastQuery() = delay(10)

suspend fun serve() {
    repeat(25) {
        withContext(CoroutineName("inner")) { slowQuery() }
        fastNs.time { fastQuery() }
    }
}

suspend fun standInCrowd(gate: Deferred<Unit>) {
    crowdNs.time { gate.await() }
}

suspend fun neverResumed() {
    suspendCoroutine<Unit> {}
    println("resumed")
}

fun volley(count: Int) = runBlocking {
    val channel = Channel<Int>()
    launch { repeat(count) { channel.send(it) } }
    repeat(count) { channel.receive() }
}

fun play(scene: String, count: Int) {
    when (scene) {
        "queries" -> runBlocking { repeat(count) { launch(Dispatchers.Default) { serve() } } }
        "crowd" -> runBlocking {
            val gate = CompletableDeferred<Unit>()
            repeat(count) { launch(start = CoroutineStart.UNDISPATCHED) { standInCrowd(gate) } }
            delay(1000)
            gate.complete(Unit)
        }
        "abandon" -> {
            repeat(count) {
                CoroutineScope(Dispatchers.Unconfined).launch { neverResumed() }
                sequence { while (true) yield(1) }.first()
            }
            System.gc()
        }
        "volley" -> {
            val threads = java.lang.management.ManagementFactory.getThreadMXBean()
            val start = threads.currentThreadCpuTime
            volley(count)
            crowdNs.set(threads.currentThreadCpuTime - start)
        }
    }
}

fun main() {
    println("ready")
    for (line in generateSequence(::readLine)) {
        val (scene, count) = line.split(" ")
        play(scene, count.toInt())
        println("done ${slowNs.getAndSet(0)} ${fastNs.getAndSet(0)} ${crowdNs.getAndSet(0)}")
    }
}
