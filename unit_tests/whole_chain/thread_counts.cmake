# The output of `reco run` is the same, byte for byte, with any number of threads.
macro(run)
  execute_process(COMMAND ${ARGN} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endmacro()

macro(compare_thread_counts)
  foreach(threads 1 2 8)
    run(${RECO} run threads.h5 --force -o threads-${threads}.h5 --threads ${threads} ${ARGN})
    run(${CMAKE_COMMAND} -E compare_files threads-1.h5 threads-${threads}.h5)
  endforeach()
endmacro()

run(${RECO} simulate --force -o threads.h5 --collisions 2 --particles 150 --time-bins 100)
compare_thread_counts()
run(${RECO} simulate --force -o threads.h5 --detector panda-stt --collisions 200)
compare_thread_counts()
compare_thread_counts(--set straws.mode=triplet)
file(REMOVE threads.h5 threads-1.h5 threads-2.h5 threads-8.h5)
