# cmake -DFOLDER=... -P FetchFashionMnist.cmake downloads Fashion-MNIST (Xiao, Rasul and Vollgraf).
# The checksums are those that its authors publish. A file that already matches is left alone.
set(site http://fashion-mnist.s3-website.eu-central-1.amazonaws.com)
set(names train-images-idx3 train-labels-idx1 t10k-images-idx3 t10k-labels-idx1)
set(sums 8d4fb7e6c68d591d4c3dfef9ec88bf0d 25c81989df183df01b3e8a0aad5dffbe
         bef4ecab320f06d8554ea6380940ec79 bb300cfdad3c16e7a12a480ee83cd310)
foreach(name sum IN ZIP_LISTS names sums)
  file(DOWNLOAD ${site}/${name}-ubyte.gz ${FOLDER}/${name}-ubyte.gz EXPECTED_HASH MD5=${sum} SHOW_PROGRESS)
endforeach()
